//go:build bench

package bench

import (
	"flag"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/ingest"
	"github.com/weir/weir/interop/internal/harness"
)

var paimonCommits = flag.Int("commits", 240, "how many of the trickle's commits Paimon makes")

// TestTrickleOfPeers states the bytes that Flink writes for [TestTrickle]'s changes. Both peers compact by counts
// and sizes, never by the clock, so their commits come as fast as they can, and the bytes are scaled to a day.
func TestTrickleOfPeers(t *testing.T) {
	rows := 10 * *smallRun
	filling := startJob(t, onlyInserts)
	filling.byDefault = true
	filling.interval = ingest.DefaultCommitInterval
	filling.produce(t, onlyInserts.Start(1), rows)
	for i, peer := range []struct {
		program
		files   string // a pattern that each commit adds to
		commits int
	}{
		{flinkPaimon, "snapshot/snapshot-*", *paimonCommits},
		{flinkHudi, ".hoodie/*.deltacommit", flinkCompactsAfter}, // one whole turn, which then repeats
	} {
		t.Run(peer.name, func(t *testing.T) {
			stream := onlyInserts.Start(1)
			for line := []byte(nil); stream.Totals().Rows < int64(rows); {
				line = stream.Append(line[:0])
			}
			filled := peer.measure(t, filling, rows)
			table := tableIn(filled.dir)
			j := filling.on(t, fmt.Sprint("trickle-", i))
			j.interval = 2 * time.Second
			j.endless = true
			producer := j.producer(t)
			seen := fileSizes{}
			before := seen.look(table)
			running := harness.Start(t, peer.command(t, j, filled.dir))
			await := func(done func() bool) {
				for deadline := time.Now().Add(30 * time.Minute); !done() || compactionPending(t, table); time.Sleep(200 * time.Millisecond) {
					if !running.Running() || time.Now().After(deadline) {
						t.Fatal("the job has ended, or does not commit and compact")
					}
					seen.look(table)
				}
			}
			for range peer.commits {
				known := harness.Glob(t, table, peer.files)
				sendOrders(t, producer, updating(stream), trickleUpdates)
				await(func() bool {
					return slices.ContainsFunc(harness.Glob(t, table, peer.files), func(name string) bool { return !slices.Contains(known, name) })
				})
			}
			// A batch may have been split between two commits, and a compaction is planned just after its commit.
			settled := time.Now().Add(5 * j.interval)
			await(func() bool { return time.Now().After(settled) })
			daily := float64(seen.look(table)-before) / float64(peer.commits) * float64(24*time.Hour/ingest.DefaultCommitInterval)
			t.Logf("%d rows: %.0f MiB written a day, by %d commits", rows, daily/(1<<20), peer.commits)
			if got := readWithFlink(t, j, []run{filled})[0].Totals; got != stream.Totals() {
				t.Errorf("got %+v, want %+v", got, stream.Totals())
			}
		})
	}
}

// fileSizes remembers every file that a table has had, since cleaning removes them.
type fileSizes map[string]int64

// look returns the bytes of all files so far.
func (seen fileSizes) look(table string) (bytes int64) {
	_ = filepath.Walk(table, func(name string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() { // it may just have been removed
			seen[name] = max(seen[name], info.Size())
		}
		return nil
	})
	for _, size := range seen {
		bytes += size
	}
	return bytes
}

// compactionPending is for a Hudi table. Paimon does not show one until it is committed.
func compactionPending(t *testing.T, table string) bool {
	return slices.ContainsFunc(harness.Glob(t, table, ".hoodie/*.compaction.requested"), func(name string) bool {
		return len(harness.Glob(t, table, ".hoodie/"+filepath.Base(name)[:len("20240617000000000")]+".commit")) == 0
	})
}
