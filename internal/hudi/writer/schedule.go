package writer

import (
	"context"
	"slices"
	"time"

	"github.com/weir/weir/hudi/tableconfig"
	"github.com/weir/weir/hudi/timeline"
)

// backlog is what maintenance has ahead of it. The fence holds it, so that it is known without listing any partition.
type backlog struct {
	// Commits counts those that no compaction or merging has been planned for, and Since is when the first came.
	Commits int       `json:"commits,omitzero"`
	Since   time.Time `json:"since,omitzero"`
	// BaseBytes is the size of the base files that they have changed, and Burdened means that some file group's turn has come.
	BaseBytes int64 `json:"base_bytes,omitzero"`
	Burdened  bool  `json:"burdened,omitzero"`
	// Planned is the Since of the commits that a pending compaction covers, and PlannedBaseBytes the BaseBytes of the last one's.
	Planned          time.Time `json:"planned,omitzero"`
	PlannedBaseBytes int64     `json:"planned_base_bytes,omitzero"`
	// Superseded is the oldest write that has left files for cleaning.
	Superseded string `json:"superseded,omitzero"`
	// Replaced is the oldest replacecommit whose replaced files are still stored. Archiving it would bring them back.
	Replaced string `json:"replaced,omitzero"`
}

func (b *backlog) add(now time.Time) {
	b.Commits++
	if b.Commits == 1 {
		b.Since = now.UTC().Round(0)
	}
}

func (b *backlog) reset() {
	b.Commits = 0
	b.Since = time.Time{}
	b.BaseBytes = 0
	b.Burdened = false
}

// plan notes a compaction of the waiting commits. They wait on unless it covers all their file groups.
func (b *backlog) plan(all bool) {
	if b.Planned.IsZero() {
		b.Planned = b.Since
		b.PlannedBaseBytes = b.BaseBytes
	}
	if all {
		b.reset()
	}
}

func (w *Writer) currentBacklog() backlog {
	w.weighBacklog()
	w.backlog.Superseded = ""
	w.backlog.Replaced = ""
	savepoints := savepointsOf(w.active.Timeline)
	var compaction string
	for _, group := range w.groups.all {
		if newest := group.newest(); newest.Compacting && group.replacedBy == "" {
			compaction = older(compaction, newest.BaseInstant)
		}
		w.backlog.Replaced = older(w.backlog.Replaced, group.replacedBy)
		for i := range group.slices {
			w.backlog.Superseded = older(w.backlog.Superseded, group.releasedBy(i, savepoints))
		}
	}
	if compaction == "" {
		w.backlog.Planned = time.Time{}
	} else if w.backlog.Planned.IsZero() { // another program planned it, after the rows were committed
		planned, _ := timeline.ParseTime(compaction, w.config.Zone())
		w.backlog.Planned = planned.UTC()
	}
	return w.backlog
}

// recordBacklog brings the fence up to date after a change that made no record of its own.
func (w *Writer) recordBacklog(ctx context.Context) error {
	next := w.last.next()
	next.Backlog = w.currentBacklog()
	if next.Backlog == w.last.Backlog {
		return w.checkOwner(ctx)
	}
	return w.record(ctx, next)
}

// older returns the earlier of two instant times, of which either may be absent.
func older(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return min(a, b)
}

// earlier is [older] for times.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// schedule says when each service is due. A zero time stands for "not until more is committed".
type schedule struct {
	active      *timeline.Timeline
	backlog     backlog
	head        string
	copyOnWrite bool
	appendOnly  bool
	// mayWait means that no file group is past what a writer that is catching up may leave.
	mayWait bool
}

// overdue is the time of what is due whatever the clock says.
var overdue = time.Unix(0, 0)

func isDue(at time.Time) bool { return !at.IsZero() && !at.After(time.Now()) }

func (w *Writer) schedule() schedule {
	return schedule{w.active.Timeline, w.backlog, w.head, w.copyOnWrite(), w.appendOnly(), w.mayWait()}
}

func (s *Status) schedule() schedule {
	return schedule{s.timeline, s.last.Backlog, s.Head, s.config.Type() == tableconfig.CopyOnWrite, s.config[tableconfig.RecordKeyFieldsKey] == "", false}
}

// NextDue returns when Maintain will have work to do, if no commit comes first. That may be in the
// past. It is zero if there is nothing to wait for. It does no I/O, and never waits for a commit.
func (w *Writer) NextDue(p Policy) time.Time { return w.view.Load().next(p.WithDefaults()) }

// NextDue returns when a writer of the table would next have maintenance to do, if no commit came
// first. That may be in the past. It is zero if there is nothing to wait for.
func (s *Status) NextDue(p Policy) time.Time {
	if decided := s.last.Decided; decided != nil && decided.Plan && (!p.NoCompaction || decided.Action == timeline.Clean) {
		return overdue
	}
	return s.schedule().next(p.WithDefaults())
}

func (s schedule) next(p Policy) time.Time {
	for _, instant := range s.active.Pending() {
		if instant.Action == timeline.Clean || instant.Action == timeline.Compaction && !p.NoCompaction {
			return overdue
		}
	}
	retained := s.retention(p)
	return earlier(s.compactionAt(p), earlier(retained.releases(s.backlog.Superseded), s.archivingAt(p, retained)))
}

// compactionAt returns when some file group is due.
func (s schedule) compactionAt(p Policy) time.Time {
	if s.backlog.Burdened && p.CompactAfter == 0 && !p.NoCompaction && (!p.CatchingUp || !s.mayWait) {
		return overdue
	}
	return s.fullCompactionAt(p)
}

// fullCompactionAt returns when every file group that has logs is due.
func (s schedule) fullCompactionAt(p Policy) time.Time {
	switch {
	case p.NoCompaction || s.backlog.Commits == 0:
		return time.Time{}
	case p.Force || p.CompactAfter > 0 && s.backlog.Commits >= p.CompactAfter:
		return overdue
	}
	limit, lead := p.freshness(s.backlog.BaseBytes)
	return s.backlog.Since.Add(limit - lead)
}

// retention lists the completed writes that can become the earliest retained one, oldest first,
// each with the time from which it may be.
type retention []release

type release struct {
	timeline.Instant
	at time.Time
}

func (s schedule) retention(p Policy) (r retention) {
	// Keeping by age alone would let a fast writer fill the disk and the timeline.
	commitsMax := 100
	if s.copyOnWrite {
		commitsMax = 30
	}
	var pending string
	for _, instant := range s.active.Pending() {
		if instant.Action.IsWrite() {
			pending = older(pending, instant.Time)
		}
	}
	writes := s.active.CompletedWrites()
	// A compaction completes after later commits, and until then readers begin on the files before it.
	var completed time.Time
	later := 0
	for i, write := range writes {
		if write.ModTime().After(completed) {
			completed = write.ModTime()
		}
		for later = max(later, i+1); later < len(writes) && writes[later].ModTime().Before(completed); {
			later++
		}
		kept := len(writes) - later + 1
		at := completed.Add(p.RetainFor)
		if kept < p.RetainCommits || pending != "" && write.Time > pending {
			break
		}
		if kept >= commitsMax || p.RetainFor < 0 {
			at = overdue
		}
		r = append(r, release{write, at})
	}
	return r
}

// releases returns when the earliest retained commit will be past an instant.
func (r retention) releases(instant string) time.Time {
	if at := slices.IndexFunc(r, func(r release) bool { return r.Time > instant }); at >= 0 && instant != "" {
		return r[at].at
	}
	return time.Time{}
}

// earliest returns the oldest commit whose snapshot must be kept now, if any may go.
func (r retention) earliest() (instant timeline.Instant) {
	for _, release := range r {
		if isDue(release.at) {
			instant = release.Instant
		}
	}
	return instant
}

// archivable cuts a retention down to the commits that may become the first of the active timeline.
func (s schedule) archivable(p Policy, r retention) retention {
	barrier := older(s.head, s.backlog.Replaced)
	for _, savepoint := range savepointsOf(s.active) {
		barrier = older(barrier, savepoint)
	}
	r = r[:min(len(r), max(len(s.active.CompletedWrites())-p.ArchiveMin+1, 0))]
	if at := slices.IndexFunc(r, func(r release) bool { return r.Time > barrier }); at >= 0 {
		return r[:at]
	}
	return r
}

// archivingAt waits for a whole batch, since each run rewrites the archive.
func (s schedule) archivingAt(p Policy, r retention) time.Time {
	batch := p.ArchiveMax - p.ArchiveMin + 1
	if p.Force {
		batch = 1
	}
	r = s.archivable(p, r)
	if batch < len(r) {
		return r[batch].at
	}
	return time.Time{}
}

func savepointsOf(active *timeline.Timeline) (times []string) {
	for _, instant := range active.Instants {
		if instant.Action == timeline.Savepoint {
			times = append(times, instant.Time)
		}
	}
	return times
}
