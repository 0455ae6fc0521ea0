//go:build bench

package bench

import (
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/hudi"
	"github.com/weir/weir/hudi/timeline"
	"github.com/weir/weir/ingest"
	"github.com/weir/weir/internal/testkit/bubble"
	"github.com/weir/weir/interop/internal/harness"
	"github.com/weir/weir/interop/internal/orders"
	"github.com/weir/weir/source/file"
	"github.com/weir/weir/storage"
	"github.com/weir/weir/storage/faulty"
	"github.com/weir/weir/storage/mem"
)

var trickleHours = flag.Int("hours", 24, "the simulated length of the trickle")

const (
	trickleUpdates = 300 // in each commit
	// formerLogs is how many logs a file group had at worst while every tenth commit was compacted.
	formerLogs = 10
)

// trickle is a table that gets a few updates at each commit, under the default settings and a simulated clock.
type trickle struct {
	store   *mem.Store
	stream  *orders.Stream
	written atomic.Int64

	tableBytes, mostStored int64
	// worst is the table with the most logs, and former the table with formerLogs.
	worst, former moment
}

// moment is a copy of the warehouse.
type moment struct {
	store *mem.Store
	logs  int
	want  orders.Totals
}

func runTrickle(t *testing.T, rows, commits int) *trickle {
	k := &trickle{store: mem.New(), stream: onlyInserts.Start(1)}
	bubble.Test(t, func(t *testing.T) {
		warehouse := storage.At(faulty.Wrap(k.store, func(call faulty.Call, do func() error) error {
			err := do()
			if call.Method == "Write" && err == nil {
				entry, _ := k.store.Stat(t.Context(), call.Name) // a file that is gone again was a small one
				k.written.Add(entry.Size)
			}
			return err
		}), "")
		k.feed(t, warehouse, ingest.Options{Maintenance: ingest.Maintenance{NoCompaction: true}}, func(send func(int)) { send(rows) })
		_, err := ingest.Maintain(t.Context(), warehouse.Sub("shop.db/orders"), ingest.Options{})
		harness.Check(t, err)
		_, k.tableBytes = baseFiles(t, warehouse.Sub("shop.db/orders"))
		updating(k.stream)
		k.written.Store(0)
		k.feed(t, warehouse, ingest.Options{}, func(send func(int)) {
			time.Sleep(time.Second) // so that each look falls just after a commit
			for n := range commits {
				send(trickleUpdates)
				time.Sleep(ingest.DefaultCommitInterval)
				k.look(t, time.Duration(n)*ingest.DefaultCommitInterval > time.Hour)
			}
		})
	})
	return k
}

// feed runs the pipeline for as long as script sends messages.
func (k *trickle) feed(t *testing.T, warehouse storage.Folder, opts ingest.Options, script func(send func(messages int))) {
	reader, writer := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		result, err := ingest.Run(t.Context(), file.Pipe("trickle", reader), warehouse, opts)
		if err == nil && result.MissedFreshness > 0 {
			err = fmt.Errorf("the table missed its freshness %d times", result.MissedFreshness)
		}
		reader.CloseWithError(err)
		ended <- err
	}()
	var lines []byte
	script(func(messages int) {
		for left := messages; left > 0; left -= 1000 {
			lines = lines[:0]
			for range min(left, 1000) {
				lines = append(k.stream.Append(lines), '\n')
			}
			_, err := writer.Write(lines)
			harness.Check(t, err)
		}
	})
	harness.Check(t, writer.Close())
	harness.Check(t, <-ended)
}

// slicesOf returns what a reader of an unpartitioned table merges.
func slicesOf(t *testing.T, folder storage.Folder) []hudi.FileSlice {
	table, err := hudi.Open(t.Context(), folder)
	harness.Check(t, err)
	snapshot, err := table.Snapshot(t.Context(), hudi.SnapshotOptions{CheckFrom: timeline.FormatTime(time.Now().UTC())})
	harness.Check(t, err)
	current, err := snapshot.Slices(t.Context(), "")
	harness.Check(t, err)
	return current
}

// look counts what is stored only once the table has settled, since the logs that first filled it are kept for a while.
func (k *trickle) look(t *testing.T, settled bool) {
	logs := 0
	for _, slice := range slicesOf(t, storage.At(k.store, "shop.db/orders")) {
		logs = max(logs, len(slice.Logs))
	}
	if logs > k.worst.logs {
		k.worst = moment{k.store.Clone(), logs, k.stream.Totals()}
	}
	if logs == formerLogs {
		k.former = moment{k.store.Clone(), logs, k.stream.Totals()}
	}
	if settled {
		k.mostStored = max(k.mostStored, bytesIn(t, storage.At(k.store, "")))
	}
}

func bytesIn(t *testing.T, folder storage.Folder) (bytes int64) {
	harness.Check(t, folder.Walk(t.Context(), "", func(_ string, entry storage.Entry) error {
		bytes += entry.Size
		return nil
	}))
	return bytes
}

// TestTrickle wants a tenth of the bytes that rewriting the table at every tenth commit took.
func TestTrickle(t *testing.T) {
	const rewritesMax, storedMax = 28.8, 3
	rows := 10 * *smallRun
	commits := int(time.Duration(*trickleHours) * time.Hour / ingest.DefaultCommitInterval)
	k := runTrickle(t, rows, commits)
	daily := float64(k.written.Load()) * 24 / float64(*trickleHours)
	rewrites := daily / float64(k.tableBytes)
	stored := float64(k.mostStored) / float64(k.tableBytes)
	t.Logf("%d rows, %d MiB: %.0f MiB written a day, which is %.1f times the table; at most %.2f times stored, and %d logs on a base file",
		rows, k.tableBytes>>20, daily/(1<<20), rewrites, stored, k.worst.logs)
	if rewrites > rewritesMax || stored > storedMax {
		t.Errorf("want at most %.1f times written and %d times stored", rewritesMax, storedMax)
	}
	wantTotals(t, k.stream.Totals(), localTables(t, storage.At(k.store, ""))...)
}

// TestWorstQuery has Spark sum a column of the trickle's table just before its compaction, and with formerLogs, in turns.
func TestWorstQuery(t *testing.T) {
	const rounds, warmUp, target = 7, 2, 2
	k := runTrickle(t, 10**smallRun, int(time.Hour/ingest.DefaultCommitInterval))
	moments := []moment{k.former, k.worst}
	const clock = "SELECT unix_millis(current_timestamp()) AS ms;\n"
	var script strings.Builder
	for i, m := range moments {
		script.WriteString(sparkView(i, localTables(t, storage.At(m.store, ""))[0]))
	}
	script.WriteString(clock)
	for n := range rounds * len(moments) {
		script.WriteString(sparkTotals(n%len(moments)) + clock)
	}
	answers := decodeLines[struct {
		orders.Totals
		MS float64
	}](t, harness.Start(t, harness.Spark014.SQLCommand(t, script.String())).Wait(t).Want(t, 0).Stdout)
	var seconds [2][]float64
	for n := range rounds * len(moments) {
		if got, want := answers[2*n+1].Totals, moments[n%2].want; got != want {
			t.Errorf("with %d logs, Spark gives %+v, want %+v", moments[n%2].logs, got, want)
		}
		if n >= warmUp*len(moments) {
			seconds[n%2] = append(seconds[n%2], (answers[2*n+2].MS-answers[2*n].MS)/1000)
		}
	}
	ratios := ratiosOf(seconds[1], seconds[0])
	t.Logf("%d logs: %s s; %d logs: %s s; %s times", k.former.logs, spread(seconds[0]), k.worst.logs, spread(seconds[1]), spread(ratios))
	if middle(ratios) > target {
		t.Errorf("want at most %d times", target)
	}
}

func middle(values []float64) float64 { return median(values, func(v float64) float64 { return v }) }

// spread spells the median and the range.
func spread(values []float64) string {
	return fmt.Sprintf("%.1f (%.1f to %.1f)", middle(values), slices.Min(values), slices.Max(values))
}

// ratiosOf divides round by round, so that each ratio is of runs that met the same machine.
func ratiosOf(a, b []float64) (ratios []float64) {
	for i := range a {
		ratios = append(ratios, a[i]/b[i])
	}
	return ratios
}
