//go:build bench

package bench

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/hudi"
	"github.com/weir/weir/interop/internal/harness"
	"github.com/weir/weir/interop/internal/orders"
	"github.com/weir/weir/storage"
	"github.com/weir/weir/storage/local"
)

const (
	growth             = 4 // from the small run to the large one
	flinkCompactsAfter = 5 // Hudi's default
)

var (
	peerRounds = flag.Int("rounds", 3, "how often the programs take turns on the 12-column workload, and weir reads many tables; the median counts")
	hudiRounds = flag.Int("hudi-rounds", 3, "the most of those in which Hudi takes part, whose runs are the longest")
)

// run is one program's reading of a whole topic.
type run struct {
	program
	dir       string
	messages  int
	cpu, wall time.Duration
	peakMiB   float64
	made      history
}

func (p program) measure(t *testing.T, j job, messages int) run {
	r := run{program: p, dir: t.TempDir(), messages: messages}
	cmd := p.command(t, j, r.dir)
	j.warm(t)
	began := time.Now()
	commands := []*exec.Cmd{cmd}
	if j.byDefault && p.compact != nil {
		commands = append(commands, p.compact(t, r.dir))
	}
	for _, cmd := range commands {
		result, peakMiB := harness.Measure(t, cmd)
		r.cpu += result.Want(t, 0).CPU
		r.peakMiB = max(r.peakMiB, peakMiB)
	}
	r.wall = time.Since(began)
	r.made = p.history(t, r.dir)
	t.Logf("%-17s %8d messages: %5.1f CPU-seconds, %5.1f s, peak %4.0f MiB, %+v", p.name, messages, r.cpu.Seconds(), r.wall.Seconds(), r.peakMiB, r.made)
	return r
}

// cost is what lies between a small and a large run, which leaves out start-up and the JVM's warm-up.
type cost struct {
	perSecond, perCPUSecond float64 // rows
	startCPU                float64 // seconds: what the small run took beyond that rate
	peakMiB                 float64
}

func costOf(t *testing.T, small, large run) cost {
	if large.cpu <= small.cpu || large.wall <= small.wall {
		t.Fatalf("%s took no longer over more messages: the runs are too small to give a rate", large.name)
	}
	rows := float64(large.messages - small.messages)
	c := cost{perSecond: rows / (large.wall - small.wall).Seconds(), perCPUSecond: rows / (large.cpu - small.cpu).Seconds(), peakMiB: large.peakMiB}
	c.startCPU = small.cpu.Seconds() - float64(small.messages)/c.perCPUSecond
	return c
}

func median[T any](samples []T, of func(T) float64) float64 {
	var values []float64
	for _, sample := range samples {
		values = append(values, of(sample))
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// typical gives the median of each figure, and the highest peak.
func typical(rounds []cost) cost {
	return cost{
		perSecond:    median(rounds, func(c cost) float64 { return c.perSecond }),
		perCPUSecond: median(rounds, func(c cost) float64 { return c.perCPUSecond }),
		startCPU:     median(rounds, func(c cost) float64 { return c.startCPU }),
		peakMiB:      slices.MaxFunc(rounds, func(a, b cost) int { return cmp.Compare(a.peakMiB, b.peakMiB) }).peakMiB,
	}
}

func (c cost) String() string {
	return fmt.Sprintf("%7.0f rows a second, %7.0f per CPU-second, peak %4.0f MiB, start-up %4.1f CPU-seconds", c.perSecond, c.perCPUSecond, c.peakMiB, c.startCPU)
}

var programs = []program{weir, flinkHudi, flinkPaimon}

// TestPeers has weir, Flink with Hudi and Flink with Paimon read the same two topics in turns, with compaction off and on.
func TestPeers(t *testing.T) {
	for _, w := range []struct {
		name                         string
		workload                     orders.Workload
		partitions, messages, rounds int
	}{
		{"1-partition", orders.Usual, 1, *smallRun, *peerRounds},
		{"12-partitions", orders.Usual, 12, *smallRun, *peerRounds},
		{"100-columns", orders.Workload{Inserts: 70, Updates: 25, ExtraColumns: 88}, 1, *smallRun / 10, 1},
		{"skewed", orders.Workload{Inserts: 10, Updates: 89, Skewed: true}, 1, *smallRun / 2, 1},
	} {
		t.Run(w.name, func(t *testing.T) {
			common := job{kafka: harness.StartKafka(t, "2.4"), partitions: w.partitions, workload: w.workload, interval: 10 * time.Second}
			c := contest{small: common.on(t, "orders"), large: common.on(t, "more-orders"), messages: w.messages}
			stream := w.workload.Start(1)
			c.small.produce(t, w.workload.Start(1), w.messages)
			c.large.produce(t, stream, growth*w.messages)
			c.want = stream.Totals()
			t.Run("off", func(t *testing.T) { c.hold(t, w.rounds, 12, 6) })
			c.small.byDefault = true
			c.large.byDefault = true
			t.Run("on", func(t *testing.T) { c.hold(t, w.rounds, 12, 5) })
		})
	}
}

// contest is one workload at two sizes. A program reads one after the other, so that both meet the same machine.
type contest struct {
	small, large job
	messages     int // in the small topic
	want         orders.Totals
}

// hold wants weir to lead each peer by so many times, on the 12-column workload.
func (c *contest) hold(t *testing.T, rounds int, leads ...float64) {
	costs := make([][]cost, len(programs))
	var kept []run
	for round := range rounds {
		for i, p := range programs {
			if p.name == flinkHudi.name && round >= *hudiRounds {
				continue
			}
			small := p.measure(t, c.small, c.messages)
			harness.Check(t, os.RemoveAll(small.dir))
			large := p.measure(t, c.large, growth*c.messages)
			if c.large.byDefault && !large.compacted(t, c.want.Rows) {
				t.Errorf("%s has not compacted everything", p.name)
			}
			if round == 0 {
				kept = append(kept, large)
			} else {
				harness.Check(t, os.RemoveAll(large.dir))
			}
			costs[i] = append(costs[i], costOf(t, small, large))
		}
	}
	for i, p := range programs {
		t.Logf("%-17s %v", p.name, typical(costs[i]))
	}
	for i, lead := range leads {
		if c.large.workload != orders.Usual {
			lead = 0
		}
		wantLead(t, programs[i+1].name, costs[0], costs[i+1], lead)
	}
	read := readWithFlink(t, c.large, kept)
	for i, got := range read {
		if want := (contents{c.want, read[0].Digest}); got != want {
			t.Errorf("the table by %s: got %+v, want %+v", kept[i].name, got, want)
		}
	}
}

// compacted reports whether readers of a table with that many rows have nothing to merge.
func (r run) compacted(t *testing.T, rows int64) bool {
	if r.name == flinkPaimon.name {
		return r.made.stored == rows
	}
	return !slices.ContainsFunc(slicesOf(t, storage.At(local.New(tableIn(r.dir)), "")), func(s hudi.FileSlice) bool { return len(s.Logs) > 0 })
}

// wantLead compares round by round. A target of 0 is none.
func wantLead(t *testing.T, peer string, own, theirs []cost, times float64) {
	rates := func(costs []cost) (all []float64) {
		for _, c := range costs {
			all = append(all, c.perCPUSecond)
		}
		return all
	}
	leads := ratiosOf(rates(own[:len(theirs)]), rates(theirs))
	memory := typical(theirs).peakMiB / typical(own).peakMiB
	t.Logf("against %s: %s times the rows per CPU-second, in 1/%.1f of the memory", peer, spread(leads), memory)
	if times > 0 && (middle(leads) < times || memory < 5) {
		t.Errorf("want %.0f times, in 1/5 of the memory", times)
	}
}
