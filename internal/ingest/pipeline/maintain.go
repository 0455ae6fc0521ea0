package pipeline

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/internal/hudi/writer"
	"github.com/weir/weir/internal/ingest/table"
)

// maintenance is a table's compaction, cleaning and archiving, which run beside its commits.
type maintenance struct {
	// maintaining is closed when the job ends. It is nil if none runs.
	maintaining       chan struct{}
	cancelMaintenance context.CancelCauseFunc
	// dueAt is when the next is due, as of the commit dueAfter and of whether the pipeline was catching up.
	dueAt         time.Time
	dueAfter      *table.Head
	dueCatchingUp bool
	// lastTurn means that it has had its maintenance at the end of the source.
	lastTurn bool
	// staged means that its new buckets are ready to be committed.
	staged bool

	stale                          bool
	missedFreshness                int64
	baseFreshness, loggedFreshness time.Duration
}

// maintainIfDue reports whether it has started anything.
func (p *pipeline) maintainIfDue(f *feed, now time.Time) bool {
	t := f.table
	if !f.fed || f.maintaining != nil || !f.takesMessages() || t.Status.Unmaintained != nil || p.ending != nil || p.failure != nil {
		return false
	}
	if p.changeBuckets(f) {
		return true
	}
	catchingUp := now.Sub(p.filledAt) < p.opts.CommitInterval
	if head := t.Head(); head != f.dueAfter || catchingUp != f.dueCatchingUp {
		f.dueAfter = head
		f.dueCatchingUp = catchingUp
		f.dueAt = t.NextDue(catchingUp)
	}
	if f.dueAt.IsZero() || now.Before(f.dueAt) {
		return false
	}
	f.dueAfter = nil
	if !t.Acquired() {
		p.acquire(f)
		return true
	}
	p.maintain(f, t.Maintenance(catchingUp), func(err error) {
		switch {
		case err == nil || errors.Is(err, context.Canceled):
		case writer.Refused(err):
			t.Status.Unmaintained = fmt.Errorf("table %s can no longer be compacted or cleaned: %w; run weir doctor --deep on it", f.name(), err)
			p.opts.Logger.Error(t.Status.Unmaintained.Error())
		case !p.resumable():
			p.fail(fmt.Errorf("maintain table %s: %w", f.name(), err))
		default:
			p.failWork(f, nil, fmt.Errorf("maintain table %s: %w", f.name(), err))
		}
	})
	return true
}

// maintain runs a job beside the table's commits. If it is interrupted, then gets [context.Canceled].
func (p *pipeline) maintain(f *feed, job func(context.Context) error, then func(error)) {
	ctx, cancel := context.WithCancelCause(p.reading)
	ended := make(chan struct{})
	f.maintaining = ended
	f.cancelMaintenance = cancel
	p.maintaining++
	p.background(func() error {
		defer close(ended)
		return job(ctx)
	}, func(err error) {
		if ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) {
			err = context.Canceled
		}
		cancel(nil)
		p.maintaining--
		f.maintaining = nil
		f.dueAfter = nil
		then(err)
	})
}

// interruptMaintenance leaves what is unfinished for the next job, and returns a channel that is closed once this one has ended.
func (m *maintenance) interruptMaintenance() <-chan struct{} {
	if m.maintaining == nil {
		return finished().done
	}
	m.cancelMaintenance(errInterrupted)
	return m.maintaining
}

// finishMaintenance does, at the end of a source, what is due by then. It reports whether any is under way.
func (p *pipeline) finishMaintenance() bool {
	now := time.Now()
	p.filledAt = time.Time{} // no backlog is left
	for f := range p.allFeeds() {
		if !f.lastTurn && f.maintaining == nil {
			f.lastTurn = !p.maintainIfDue(f, now) || f.maintaining != nil
		}
	}
	return p.maintaining+p.busy > 0
}

// checkFreshness logs and counts each time that a table's base files fall further behind than was promised.
func (p *pipeline) checkFreshness(f *feed) {
	if f.working {
		return
	}
	freshness := f.table.Freshness()
	f.baseFreshness = freshness.Limit
	if p.opts.Policy.Freshness == 0 && freshness.Limit > max(f.loggedFreshness*3/2, writer.SmallTableFreshness) {
		f.table.Logger().Info("the table is large, so it is compacted less often; maintenance.freshness overrides that", "freshness", freshness.Limit)
		f.loggedFreshness = freshness.Limit
	}
	stale := !freshness.Deadline.IsZero() && time.Now().After(freshness.Deadline)
	if stale && !f.stale {
		f.missedFreshness++
		p.counts.MissedFreshness++
		f.table.Logger().Warn("compaction is behind, so readers of base files alone lack rows that are older than the freshness",
			"freshness", freshness.Limit)
	}
	f.stale = stale
}
