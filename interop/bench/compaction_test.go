//go:build bench

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/weir/weir/interop/internal/harness"
	"github.com/weir/weir/interop/internal/orders"
)

// ingestUncompacted leaves a table of logs alone, and returns the CPU time that ingestion took.
func ingestUncompacted(t *testing.T, messages, buckets int) (table string, want orders.Totals, cpu time.Duration) {
	input, want := ordersFile(t, messages)
	warehouse := t.TempDir()
	result := harness.Weir(t, "ingest", "--from", input, "--to", warehouse, "--buckets", fmt.Sprint(buckets), "--no-compaction").Want(t, 0)
	harness.Check(t, os.Remove(input))
	return tableIn(warehouse), want, result.CPU
}

func compact(t *testing.T, table string, want orders.Totals, flags ...string) (cpu time.Duration, peakMiB float64) {
	result, peakMiB := harness.Measure(t, exec.Command(harness.Binary(t), append([]string{"maintain", table, "--json"}, flags...)...))
	var report struct {
		Rows int64 `json:"rows_written"`
	}
	if result.Want(t, 0).JSON(t, &report); report.Rows != want.Rows {
		t.Fatalf("compaction wrote %d rows, want %d", report.Rows, want.Rows)
	}
	if got := totalsByCat(t, table); got != want {
		t.Errorf("weir cat gives %+v, want %+v", got, want)
	}
	return result.CPU, peakMiB
}

// TestCompactionCPU compacts slices that are all logs, which costs more for each row than copying a base file.
func TestCompactionCPU(t *testing.T) {
	messages := 2 * *smallRun
	table, want, ingestCPU := ingestUncompacted(t, messages, 4)
	compactCPU, _ := compact(t, table, want)
	perMessage, perRow := ingestCPU/time.Duration(messages), compactCPU/time.Duration(want.Rows)
	t.Logf("ingestion: %v of CPU for each of %d messages; compaction: %v for each of %d rows", perMessage, messages, perRow, want.Rows)
	if perRow > perMessage {
		t.Error("want compaction to take no more")
	}
}

// TestCompactionOfRecentRows sets changes that fall everywhere, so that no row group can be copied, against as many to the newest 1% of rows.
func TestCompactionOfRecentRows(t *testing.T) {
	rows := 4 * *smallRun
	warehouse := t.TempDir()
	stream := onlyInserts.Start(1)
	change := func(messages int) time.Duration {
		harness.Weir(t, "ingest", "--from", streamFile(t, stream, messages), "--to", warehouse, "--no-compaction").Want(t, 0)
		return harness.Weir(t, "maintain", tableIn(warehouse)).Want(t, 0).CPU / time.Duration(rows)
	}
	change(rows)
	updating(stream).Recent = rows / 100
	recent := change(rows / 200)
	wantTotals(t, stream.Totals(), tableIn(warehouse))
	stream.Recent = 0
	everywhere := change(rows / 200)
	t.Logf("compacting %d rows: %v of CPU for each if the changes fall everywhere, and %v if on recent rows", rows, everywhere, recent)
	if recent > everywhere/2 {
		t.Error("want copying to save at least half")
	}
}

func TestCompactionMemory(t *testing.T) {
	const budgetMiB, messages = 64, 4_000_000
	table, want, _ := ingestUncompacted(t, messages, 1)
	var groupMiB float64
	for _, log := range harness.Glob(t, table, ".*.log.*") {
		info, err := os.Stat(log)
		harness.Check(t, err)
		groupMiB += float64(info.Size()) / (1 << 20)
	}
	if groupMiB < 10*budgetMiB {
		t.Fatalf("the file group has only %.0f MiB", groupMiB)
	}
	cpu, peakMiB := compact(t, table, want, "--memory", fmt.Sprint(budgetMiB, "MiB"))
	t.Logf("a file group of %.0f MiB and %d rows, with a budget of %d MiB: peak %.0f MiB, %.1f CPU-seconds", groupMiB, want.Rows, budgetMiB, peakMiB, cpu.Seconds())
	if peakMiB > budgetMiB {
		t.Error("want the whole process to stay inside the budget")
	}
}
