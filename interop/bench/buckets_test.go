//go:build bench

package bench

import (
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/ingest"
	"github.com/weir/weir/interop/internal/harness"
	"github.com/weir/weir/interop/internal/orders"
	"github.com/weir/weir/source/file"
	"github.com/weir/weir/storage"
	"github.com/weir/weir/storage/faulty"
	"github.com/weir/weir/storage/local"
)

// TestMoreBuckets takes a table from 4 buckets to 32 while it commits four times a second, and has Spark read it.
func TestMoreBuckets(t *testing.T) {
	const buckets, interval = 32, 250 * time.Millisecond
	rows := 2 * *smallRun
	dir := t.TempDir()
	stream := onlyInserts.Start(1)
	harness.Weir(t, "ingest", "--from", streamFile(t, stream, rows), "--to", dir, "--no-compaction").Want(t, 0)
	harness.Weir(t, "maintain", tableIn(dir)).Want(t, 0)

	var opens atomic.Int64
	var moved atomic.Bool
	var mu sync.Mutex
	var commits []time.Time
	warehouse := storage.At(faulty.Wrap(local.New(dir), func(call faulty.Call, do func() error) error {
		switch {
		case call.Method == "Open" && strings.HasSuffix(call.Name, ".parquet"):
			opens.Add(1)
		case call.Method == "Write" && strings.HasSuffix(call.Name, ".replacecommit"):
			moved.Store(true)
		case call.Method == "Write" && strings.HasSuffix(call.Name, ".deltacommit"):
			mu.Lock()
			commits = append(commits, time.Now())
			mu.Unlock()
		}
		return do()
	}), "")
	opts := ingest.Options{CommitInterval: interval, Tables: []ingest.TableOptions{{Match: "shop.orders", Buckets: buckets}}}
	opts.Maintenance.NoCompaction = true
	reader, writer := io.Pipe()
	var sending sync.WaitGroup
	sending.Go(func() {
		defer writer.Close()
		stream.Workload = orders.Usual
		for deadline := time.Now().Add(10 * time.Minute); !moved.Load() && time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
			if _, err := writer.Write(append(stream.Append(nil), '\n')); err != nil {
				return
			}
		}
	})
	_, err := ingest.Run(t.Context(), file.Pipe("changes", reader), warehouse, opts)
	reader.Close()
	sending.Wait()
	harness.Check(t, err)

	var longest time.Duration
	for i := 1; i < len(commits); i++ {
		longest = max(longest, commits[i].Sub(commits[i-1]))
	}
	took := commits[len(commits)-1].Sub(commits[0])
	groups := len(slicesOf(t, warehouse.Sub("shop.db/orders")))
	t.Logf("%d rows into %d buckets: %.1f s, with %d commits at most %.1f s apart; base files were opened %d times", rows, groups, took.Seconds(), len(commits), longest.Seconds(), opens.Load())
	if groups != buckets || opens.Load() != ingest.DefaultBuckets || longest > took/2 {
		t.Error("want each base file read once, and commits to go on")
	}
	wantTotals(t, stream.Totals(), tableIn(dir))
}
