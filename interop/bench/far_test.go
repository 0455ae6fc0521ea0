//go:build bench

package bench

import (
	"flag"
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/weir/weir/interop/internal/harness"
	"github.com/weir/weir/interop/internal/orders"
	"github.com/weir/weir/storage"
)

var farTables = flag.Int("tables", 100, "tables that are restarted on a far store")

const (
	roundTrip = 30 * time.Millisecond
	// smallGroups is the number of file groups in the table of many small ones.
	smallGroups = 400
)

var onlyInserts = orders.Workload{Inserts: 100}

// updating turns a stream into one of updates alone, spread evenly over its rows.
func updating(stream *orders.Stream) *orders.Stream {
	stream.Inserts = 0
	stream.Updates = 100
	return stream
}

// timeFar runs weir a round trip away from the store, and logs what that took.
func timeFar(t *testing.T, server *harness.Server, what string, target time.Duration, args ...string) {
	far, m := behindMeter(t, server, roundTrip)
	began := time.Now()
	result := far.Weir(t, args...).Want(t, 0)
	took := time.Since(began)
	kinds, total := m.kinds("", false)
	t.Logf("%s: %.1f s, %.1f CPU-seconds, %d requests %v", what, took.Seconds(), result.CPU.Seconds(), total, kinds)
	if target > 0 && took > target {
		t.Errorf("want at most %v", target)
	}
}

// TestFarCompaction compacts a table of logs alone, and then that table's base files with ten more commits.
func TestFarCompaction(t *testing.T) {
	server, bucket := startBucket(t)
	for _, c := range []struct {
		name          string
		rows, buckets int
		target        time.Duration
	}{{"large", *smallRun, 4, 12 * time.Second}, {"small-groups", 100 * smallGroups, smallGroups, 15 * time.Second}} {
		t.Run(c.name, func(t *testing.T) {
			warehouse := server.URL + "/" + c.name
			table := warehouse + "/shop.db/orders"
			stream := onlyInserts.Start(1)
			ingest := func(messages, commitRows int) {
				server.Weir(t, "ingest", "--from", streamFile(t, stream, messages), "--to", warehouse, "--no-compaction",
					"--buckets", fmt.Sprint(c.buckets), "--commit-rows", fmt.Sprint(commitRows)).Want(t, 0)
			}
			ingest(c.rows, 0)
			timeFar(t, server, fmt.Sprintf("compacting %d rows in the logs of %d file groups", c.rows, c.buckets), c.target, "maintain", table)
			updating(stream)
			ingest(3000, 300)
			timeFar(t, server, "printing them, as base files with ten commits", 0, "cat", table, "--format", "csv")
			timeFar(t, server, "checking them with doctor --deep", 0, "doctor", "--deep", table)
			timeFar(t, server, "compacting them", c.target, "maintain", table)
			wantTotals(t, stream.Totals(), localTables(t, storage.At(bucket, c.name))...)
		})
	}
}

// TestFarRestart gives each table a change, and times the run from its start to its end.
func TestFarRestart(t *testing.T) {
	const commits, rowsPerCommit = 20, 2
	server, bucket := startBucket(t)
	many := orders.Workload{Inserts: 100, Tables: *farTables}
	stream := many.Start(1)
	warehouse := server.URL + "/restart"
	server.Weir(t, "ingest", "--from", streamFile(t, stream, many.Tables*commits*rowsPerCommit), "--to", warehouse, "--no-compaction",
		"--commit-rows", fmt.Sprint(many.Tables*rowsPerCommit)).Want(t, 0)
	timeFar(t, server, fmt.Sprintf("restarting with %d tables, and committing each", many.Tables), 15*time.Second,
		"ingest", "--from", streamFile(t, stream, 20*many.Tables), "--to", warehouse, "--no-compaction")
	tables := localTables(t, storage.At(bucket, "restart"))
	if got := totalsByCat(t, tables...); got != stream.Totals() {
		t.Errorf("weir cat gives %+v, want %+v", got, stream.Totals())
	}
	sample := tables[:min(len(tables), sparkTables)]
	wantTotals(t, totalsByCat(t, sample...), sample...)
}

// TestCommitRequests has a small table maintained after as many commits as the defaults come to with one every 30 s.
// Requests for the warehouse as a whole are made by the clock or for all tables together, and are counted apart.
func TestCommitRequests(t *testing.T) {
	const (
		settings             = "maintenance: {compact_after: 16, retain_commits: 64, retain_for: -1s}\n"
		settling, measured   = 96, 176
		rowsPerCommit, limit = 300, 30
	)
	server, bucket := startBucket(t)
	metered, m := behindMeter(t, server, 0)
	cmd := exec.Command(harness.Binary(t), "ingest", "-c", harness.TempFile(t, "weir.yaml", settings),
		"--from", "-", "--to", server.URL+"/commits", "--commit-rows", fmt.Sprint(rowsPerCommit))
	cmd.Env = append(cmd.Environ(), metered.Env...)
	input, err := cmd.StdinPipe()
	harness.Check(t, err)
	weir := harness.Start(t, cmd)
	stream := orders.New(1)
	const warehouseWide = "commits/.weir/"
	commit := func(count int) {
		for range count {
			_, before := m.kinds(".deltacommit", false)
			var lines []byte
			for range rowsPerCommit {
				lines = append(stream.Append(lines), '\n')
			}
			_, err := input.Write(lines)
			harness.Check(t, err)
			// Maintenance has ended once the table has had no request for a while.
			for last := -1; ; time.Sleep(100 * time.Millisecond) {
				_, now := m.kinds(warehouseWide, true)
				if _, after := m.kinds(".deltacommit", false); now == last && after > before {
					break
				}
				last = now
			}
		}
	}
	restart := func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		clear(m.paths)
	}
	commit(settling)
	restart()
	commit(measured)
	kinds, total := m.kinds(warehouseWide, true)
	_, marks := m.kinds(warehouseWide+"marks/", false)
	t.Logf("%.1f requests for a commit of 4 buckets with its maintenance; for %d commits %v, and %d for marks", float64(total)/measured, measured, kinds, marks)
	if total > limit*measured {
		t.Errorf("want at most %d", limit)
	}
	restart()
	time.Sleep(time.Minute)
	kinds, total = m.kinds(warehouseWide, false)
	t.Logf("an idle process: %d requests in a minute %v", total, kinds)
	harness.Check(t, input.Close())
	weir.Wait(t).Want(t, 0)
	wantTotals(t, stream.Totals(), localTables(t, storage.At(bucket, "commits"))...)
}
