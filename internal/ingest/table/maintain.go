package table

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/weir/weir/change"
	"github.com/weir/weir/hudi/tableconfig"
	"github.com/weir/weir/internal/hudi/writer"
	"github.com/weir/weir/internal/ingest/jobs"
	"github.com/weir/weir/internal/warehouse/tablestate"
	"github.com/weir/weir/storage"
)

// NextDue returns when the table next has maintenance to do, which may be in the past. It is zero if nothing waits.
func (t *Table) NextDue(catchingUp bool) time.Time {
	if t.writer == nil {
		return t.nextDue
	}
	return t.writer.NextDue(t.policy(catchingUp))
}

func (t *Table) policy(catchingUp bool) writer.Policy {
	policy := t.host.Policy
	policy.CatchingUp = catchingUp
	return policy
}

// Freshness says how far the base files of an acquired table may lag behind its commits.
func (t *Table) Freshness() writer.Freshness {
	if t.writer == nil {
		return writer.Freshness{}
	}
	return t.writer.Freshness(t.host.Policy)
}

// Maintenance returns the job that compacts, cleans and archives an acquired table as is due. Commits go on beside it.
func (t *Table) Maintenance(catchingUp bool) func(context.Context) error {
	w := t.writer
	policy := t.policy(catchingUp)
	policy.Executor = t.host.Executor(t.NextDue(catchingUp))
	return func(ctx context.Context) error {
		return t.host.planning.Do(ctx, 1, func() error {
			report, err := w.Maintain(ctx, policy)
			t.logger.Debug("maintained", "report", report)
			return err
		})
	}
}

// Maintain compacts, cleans and archives the table in a folder, now.
func Maintain(ctx context.Context, folder storage.Folder, opts Options) (report writer.Report, err error) {
	if _, err := tableconfig.Load(ctx, folder); err != nil {
		return report, err
	}
	status, err := writer.Inspect(ctx, folder)
	if err != nil {
		return report, fmt.Errorf("weir maintains only the tables that it writes, and %s is refused: %w", folder.Location(""), err)
	}
	var name change.Name
	if state, _ := tablestate.From(status.Extra); state != nil {
		name = change.Name{Database: state.Database, Table: state.Table}
	}
	policy := opts.Policy
	policy.NoCompaction = false
	policy.Force = true
	// Half is left for garbage. A small budget must also hold the program itself.
	const programBytes = 44 << 20
	share := max(min(opts.MemoryBytes/2, opts.MemoryBytes-programBytes), opts.MemoryBytes/4)
	policy.Executor = executorOf(jobs.NewPool(runtime.GOMAXPROCS(0), share), time.Now())
	err = Alone(ctx, folder, name, opts, false, func(ctx context.Context, t *Table) (err error) {
		report, err = t.writer.Maintain(ctx, policy)
		return err
	})
	return report, err
}
