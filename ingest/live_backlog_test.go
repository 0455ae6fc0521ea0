package ingest_test

import (
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/storage/faulty"
)

// sendBacklog gives each table 20 KB in turn, so that about 200 messages fill a micro-batch in the least memory.
func (l *live) sendBacklog(tables, from, to int) {
	text := strings.Repeat("x", 20_000)
	for id := from; id < to; id++ {
		for n := range tables {
			l.send(tableOf(numbered(n).table, "*id int", "body text").insert(id, text))
		}
	}
}

func TestABacklogOfManyTablesTakesHalfTheCommits(t *testing.T) {
	const messages = 1280
	cuts := map[int]int64{}
	for _, tables := range []int{32, 64} {
		simulate(t, func(l *live) {
			l.opts.MemoryBytes = leastMemory
			l.opts.Buckets = 1
			l.sendBacklog(tables, 0, 1)
			l.runOnce()
			l.sendBacklog(tables, 1, 1+messages/tables)
			l.afar(func(faulty.Call) bool { return false })
			cuts[tables] = l.runOnce().Commits / int64(tables)
			for n := range tables {
				l.wantRowCount(numbered(n).table, 1+messages/tables)
			}
		})
	}
	if cuts[32] < 6 || cuts[64] > (cuts[32]+1)/2 {
		t.Errorf("each of so many tables has so many commits: %v", cuts)
	}
}

func (l *live) wantRowCount(table string, want int) {
	l.Helper()
	if got := len(l.rows(table)); got != want {
		l.Errorf("%s has %d rows, want %d", table, got, want)
	}
}

func TestAHungTableInAWideBatchDelaysNoOther(t *testing.T) {
	simulate(t, func(l *live) {
		const tables, rows = 64, 20
		l.opts.MemoryBytes = leastMemory
		l.opts.StorageTimeout = time.Hour
		l.opts.Buckets = 1
		l.sendBacklog(tables, 0, 1)
		l.runOnce()
		l.delay(20*time.Minute, writesTo("/t0/", ".deltacommit"))
		l.sendBacklog(tables, 1, rows)
		l.start()
		l.wantCount(2*anInterval, "t63", rows)
		l.wantRowCount("t1", rows)
		l.wantRowCount("t0", 1)
		l.heal()
		l.wantCount(21*time.Minute, "t0", rows)
		l.stop()
	})
}

func TestABacklogIsCompactedOnceItIsWorkedOff(t *testing.T) {
	simulate(t, func(l *live) {
		l.opts.MemoryBytes = leastMemory
		l.opts.Buckets = 1
		compactions := l.afar(writesTo("/.hoodie/", ".compaction.requested"))
		const batches = 24 // above the 20 logs that make a small table due
		body := strings.Repeat("x", 600_000)
		for id := range 7 * batches {
			l.send(tableOf("items", "*id int", "body longtext").insert(0, body[id:]))
		}
		l.start()
		l.within(time.Minute, "the backlog is committed", func() bool { return len(l.dataFiles(".log.")) >= batches-2 })
		if compactions.Load() > 0 {
			l.Fatal("it was compacted in the middle of the backlog")
		}
		l.within(2*anInterval, "items is compacted", func() bool { return compactions.Load() == 1 })
		l.stop()
	})
}
