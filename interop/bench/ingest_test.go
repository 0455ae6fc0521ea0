//go:build bench

package bench

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"flag"
	"hash/crc32"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/interop/internal/harness"
	"github.com/weir/weir/interop/internal/orders"
)

var smallRun = flag.Int("messages", 1_000_000, "messages in the smallest run; the others are multiples of it")

const (
	ingestMemoryMiB = 400
	// sparkTables is how many of a run's many tables Spark reads, at about a second each. weir cat reads them all.
	sparkTables = 20
)

func startJob(t *testing.T, workload orders.Workload) job {
	return job{kafka: harness.StartKafka(t, "2.4"), workload: workload, interval: 10 * time.Second}.on(t, "orders")
}

// on returns the same job for a new topic.
func (j job) on(t *testing.T, topic string) job {
	j.kafka.CreateTopic(t, topic, max(j.partitions, 1))
	j.topic = topic
	return j
}

// warm reads the broker's files. It sends their pages as they are, so a consumer would pay for any that have gone cold.
func (j job) warm(t *testing.T) {
	for _, name := range harness.Glob(t, j.kafka.Server.Dir, "data/"+j.topic+"-[0-9]*/*.log") {
		segment, err := os.Open(name)
		harness.Check(t, err)
		_, err = io.Copy(io.Discard, segment)
		harness.Check(t, errors.Join(err, segment.Close()))
	}
}

// producer does not compress, as Canal's does not by default. It keeps each row in one partition, as Canal's partitionHash does.
func (j job) producer(t *testing.T) *kgo.Client {
	byRow := kgo.BasicConsistentPartitioner(func(string) func(*kgo.Record, int) int {
		return func(r *kgo.Record, partitions int) int {
			return int(crc32.ChecksumIEEE(r.Value[:bytes.IndexByte(r.Value, ',')])) % partitions // the id comes first
		}
	})
	return j.kafka.Client(t, kgo.RecordPartitioner(byRow), kgo.DefaultProduceTopic(j.topic), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(0))
}

func sendOrders(t *testing.T, client *kgo.Client, stream *orders.Stream, messages int) {
	records := make([]*kgo.Record, messages)
	for i := range records {
		records[i] = &kgo.Record{Value: stream.Append(make([]byte, 0, 1024))}
	}
	harness.Check(t, client.ProduceSync(t.Context(), records...).FirstErr())
}

func (j job) produce(t *testing.T, stream *orders.Stream, messages int) {
	for client := j.producer(t); messages > 0; messages -= 20_000 {
		sendOrders(t, client, stream, min(messages, 20_000))
	}
}

// TestIngestMemory has compaction on, which is the harder case.
func TestIngestMemory(t *testing.T) {
	j, stream, sent := startJob(t, orders.Usual), orders.New(1), 0
	j.compactAfter = 10
	for _, messages := range []int{*smallRun, 10 * *smallRun} {
		j.produce(t, stream, messages-sent)
		sent = messages
		r := weir.measure(t, j, messages)
		wantWithinBudget(t, r, stream.Totals())
		harness.Check(t, os.RemoveAll(r.dir))
	}
}

// TestManyTables compacts every table once, after its third commit of four or so.
// It deletes no run before the end: ext4 without a journal is slow to make files for minutes after many were deleted.
func TestManyTables(t *testing.T) {
	many := orders.Usual
	many.Tables = 500
	j, stream, messages := startJob(t, many), many.Start(1), 2**smallRun
	j.produce(t, stream, messages)
	for _, c := range []struct {
		compactAfter int
		target       float64
	}{{0, 127_000}, {3, 54_000}} {
		j.compactAfter = c.compactAfter
		var runs []run
		var rates []float64
		for range *peerRounds {
			r := weir.measure(t, j, messages)
			runs = append(runs, r)
			rates = append(rates, float64(messages)/r.cpu.Seconds())
		}
		t.Logf("%d tables, compact_after %d: %s rows per CPU-second", many.Tables, c.compactAfter, spread(rates))
		if middle(rates) < c.target {
			t.Errorf("want %.0f", c.target)
		}
		r := slices.MaxFunc(runs, func(a, b run) int { return cmp.Compare(a.peakMiB, b.peakMiB) })
		tables := harness.Glob(t, r.dir, "shop.db/*")
		t.Logf("%d commits and %d compactions", len(harness.Glob(t, r.dir, "shop.db/*/.hoodie/*.deltacommit")), len(harness.Glob(t, r.dir, "shop.db/*/.hoodie/*.commit")))
		if slices.ContainsFunc(tables, func(table string) bool { return len(harness.Glob(t, table, "*.parquet")) == 0 }) == j.compacts() {
			t.Error("want every table to be compacted, or none")
		}
		sample := tables[:sparkTables]
		wantTotals(t, totalsByCat(t, sample...), sample...)
		wantWithinBudget(t, r, stream.Totals())
	}
}

func wantWithinBudget(t *testing.T, r run, want orders.Totals) {
	if r.peakMiB >= ingestMemoryMiB {
		t.Errorf("want a peak under %d MiB", ingestMemoryMiB)
	}
	if got := totalsByCat(t, harness.Glob(t, r.dir, "shop.db/*")...); got != want {
		t.Errorf("weir cat gives %+v, want %+v", got, want)
	}
}

// TestTwoCores takes the median of five runs each, in turns.
func TestTwoCores(t *testing.T) {
	const rounds, target = 5, 1.7
	input, want := ordersFile(t, 3**smallRun)
	walls := map[string][]time.Duration{}
	for round := range rounds {
		for _, cores := range []string{"0", "0,1"} {
			warehouse := t.TempDir()
			cmd := exec.Command("taskset", "--cpu-list", cores, harness.Binary(t), "ingest", "--from", input, "--to", warehouse, "--buckets", "4", "--no-compaction")
			began := time.Now()
			harness.Start(t, cmd).Wait(t).Want(t, 0)
			if walls[cores] = append(walls[cores], time.Since(began)); round == 0 && totalsByCat(t, tableIn(warehouse)) != want {
				t.Errorf("on cores %s, the table lacks the totals %+v", cores, want)
			}
			harness.Check(t, os.RemoveAll(warehouse))
		}
	}
	rate := func(cores string) float64 {
		return float64(3**smallRun) / median(walls[cores], time.Duration.Seconds)
	}
	one, two := rate("0"), rate("0,1")
	t.Logf("%.0f rows a second on one core, %.0f on two: %.2f times (%v)", one, two, two/one, walls)
	if two/one < target {
		t.Errorf("want at least %.1f times", target)
	}
}

func ordersFile(t *testing.T, messages int) (name string, totals orders.Totals) {
	stream := orders.New(1)
	return streamFile(t, stream, messages), stream.Totals()
}

// streamFile writes a stream's next messages.
func streamFile(t *testing.T, stream *orders.Stream, messages int) string {
	name := filepath.Join(t.TempDir(), "orders.jsonl")
	file, err := os.Create(name)
	harness.Check(t, err)
	out := bufio.NewWriterSize(file, 1<<20)
	for range messages {
		_, err := out.Write(append(stream.Append(out.AvailableBuffer()), '\n'))
		harness.Check(t, err)
	}
	harness.Check(t, out.Flush())
	harness.Check(t, file.Sync()) // or writing it back would slow the first run
	harness.Check(t, file.Close())
	return name
}
