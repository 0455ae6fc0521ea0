package writer

import (
	"time"

	"github.com/weir/weir/hudi"
)

// Compaction rewrites a whole base file for however few changes, so by default its cost decides when it runs.

const (
	// rewriteBytesPerMinute is what a table may spend on keeping its base files fresh, within the next two bounds.
	rewriteBytesPerMinute = 3 << 19
	// SmallTableFreshness is the default [Freshness.Limit] of a table that is cheap to rewrite.
	SmallTableFreshness = 10 * time.Minute
	freshnessMax        = time.Hour

	// A compaction begins early enough to end in time at this pace, which is half of one core's.
	compactionBytesPerSecond = 20 << 20
	compactionSlack          = 2 * time.Minute
)

// freshness returns how long rows may stay out of base files of that size, and how long before then compaction begins.
func (p Policy) freshness(baseBytes int64) (limit, lead time.Duration) {
	if p.Freshness > 0 {
		return p.Freshness, p.Freshness / 5
	}
	lead = min(compactionSlack+time.Duration(baseBytes/compactionBytesPerSecond)*time.Second, freshnessMax/2)
	minutes := min(baseBytes/rewriteBytesPerMinute, int64(freshnessMax/time.Minute))
	return min(max(time.Duration(minutes)*time.Minute+compactionSlack, SmallTableFreshness), freshnessMax), lead
}

const (
	// Opening a log costs a reader about as much as scanning this much of a base file.
	logOpeningBytes = 192 << 10
	// At the default commit interval, these are just more than ten minutes' and an hour's logs.
	logCountMin, logCountMax = 20, 128
	// Readers hold a file group's logs in memory, or spill them.
	logBytesMin, logBytesMax = 128 << 20, 1 << 30

	catchingUpBurden = 2

	// mergeAfterCommits is the turn of an append-only table's small files.
	mergeAfterCommits = 10
)

// baseBytes returns the size of the newest base file, or 0.
func (g *fileGroup) baseBytes() int64 {
	for i := len(g.slices) - 1; i >= 0; i-- {
		if base := g.slices[i].Base; base != nil {
			return base.Size
		}
	}
	return 0
}

// burden weighs the logs that no compaction is planned for against the base file. At 1 the group's turn has come.
func (g *fileGroup) burden() float64 {
	base := g.baseBytes()
	logs := g.newest().Logs
	byCount := float64(len(logs)) / float64(min(max(base/logOpeningBytes, logCountMin), logCountMax))
	bySize := float64(bytesOf(hudi.FileSlice{Logs: logs})) / float64(min(max(base, logBytesMin), logBytesMax))
	return max(byCount, bySize)
}

// weighBacklog notes what compacting the waiting commits would cost, and whether readers need it now.
func (w *Writer) weighBacklog() {
	b := &w.backlog
	b.Burdened = w.appendOnly() && b.Commits >= mergeAfterCommits
	if b.Commits == 0 {
		return
	}
	var bytes int64
	for _, group := range w.groups.all {
		if group.replacedBy == "" && len(group.newest().Logs) > 0 {
			bytes += group.baseBytes()
			b.Burdened = b.Burdened || group.burden() >= 1
		}
	}
	b.BaseBytes = max(b.BaseBytes, bytes) // a promise is not shortened once it is made
}

func (w *Writer) mayWait() bool {
	if !w.backlog.Burdened || w.appendOnly() {
		return false
	}
	for _, group := range w.groups.all {
		if group.replacedBy == "" && group.burden() >= catchingUpBurden {
			return false
		}
	}
	return true
}

// Freshness is how far a table's base files may lag behind its commits.
type Freshness struct {
	// Limit is the longest that a row which is committed now stays out of them.
	Limit time.Duration
	// Deadline is when the rows that are waiting must be in them. It is zero if none are.
	Deadline time.Time
}

// Freshness returns the zero value for a table that has no logs or is not compacted. It does no I/O, and never waits for a commit.
func (w *Writer) Freshness(p Policy) Freshness { return w.view.Load().freshness(p) }

// Freshness is [Writer.Freshness] as of the table's last writer.
func (s *Status) Freshness(p Policy) Freshness { return s.schedule().freshness(p) }

func (s schedule) freshness(p Policy) (f Freshness) {
	if s.copyOnWrite || s.appendOnly || p.NoCompaction {
		return f
	}
	b := s.backlog
	f.Limit, _ = p.freshness(b.PlannedBaseBytes)
	if !b.Planned.IsZero() {
		f.Deadline = b.Planned.Add(f.Limit)
	}
	if b.Commits > 0 {
		f.Limit, _ = p.freshness(b.BaseBytes)
		f.Deadline = earlier(f.Deadline, b.Since.Add(f.Limit))
	}
	return f
}
