package writer

import (
	"context"
	"path"
	"slices"

	"github.com/weir/weir/hudi"
	"github.com/weir/weir/hudi/basefile"
	"github.com/weir/weir/hudi/tableconfig"
	"github.com/weir/weir/hudi/timeline"
	"github.com/weir/weir/internal/hudi/avro"
	"github.com/weir/weir/internal/hudi/meta"
	"github.com/weir/weir/internal/hudi/tableschema"
)

func (w *Writer) compact(ctx context.Context, p Policy, report *Report) error {
	if p.NoCompaction {
		return nil
	}
	executor := p.executor()
	if err := w.finishCompactions(ctx, executor, report); err != nil || !isDue(w.view.Load().compactionAt(p)) {
		return err
	}
	if err := w.between(ctx, func(ctx context.Context) error { return w.planCompaction(ctx, p) }); err != nil {
		return err
	}
	return w.finishCompactions(ctx, executor, report)
}

// planCompaction covers the groups that are due. From here on, their new logs belong to the next slice.
func (w *Writer) planCompaction(ctx context.Context, p Policy) error {
	// Groups that are half way to their turn come along, so that each does not need an instant of its own.
	leastBurden := 0.5
	if isDue(w.schedule().fullCompactionAt(p)) {
		leastBurden = 0
	}
	all := true
	var operations []meta.Compaction
	var planned timeline.CompactionPlan
	for _, group := range w.groups.current() {
		slice := group.newest()
		if len(slice.Logs) == 0 || slice.Compacting {
			continue
		}
		if group.burden() < leastBurden {
			all = false
			continue
		}
		c := meta.Compaction{CompactionOperation: timeline.CompactionOperation{PartitionPath: group.Partition, FileID: group.fileID, BaseInstant: slice.BaseInstant}}
		if slice.Base != nil {
			c.BaseFile = path.Base(slice.Base.Path)
		}
		for _, log := range slice.Logs {
			c.LogFiles = append(c.LogFiles, path.Base(log.Path))
			c.LogBytes += log.Size
		}
		operations = append(operations, c)
		planned.Operations = append(planned.Operations, c.CompactionOperation)
	}
	w.backlog.plan(all)
	if len(operations) == 0 {
		return w.recordBacklog(ctx)
	}
	content, err := meta.CompactionPlan(operations)
	if err != nil {
		return err
	}
	instant, err := w.nextInstant()
	if err != nil {
		return err
	}
	w.groups.openCompaction(instant, &planned)
	next := w.last.next()
	next.Decided = &decision{write: write{Instant: instant, Action: timeline.Compaction}, Plan: true, Content: content}
	return w.decide(ctx, next)
}

// finishCompactions carries out the pending plans, whoever made them.
func (w *Writer) finishCompactions(ctx context.Context, executor Executor, report *Report) error {
	for _, instant := range w.view.Load().active.Pending() {
		if instant.Action == timeline.Compaction {
			if err := w.runCompaction(ctx, instant, executor, report); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *Writer) runCompaction(ctx context.Context, instant timeline.Instant, executor Executor, report *Report) error {
	snapshot, err := w.snapshot(ctx, hudi.SnapshotOptions{CheckFrom: w.oldestInput(instant.Time)})
	if err != nil {
		return w.failed(ctx, err, nil)
	}
	p := &plan{instant: instant.Time, action: timeline.Compaction, metadata: w.serviceMetadata("COMPACT", snapshot), executor: executor}
	p.metadata.Compacted = true
	var attempts []write
	err = w.between(ctx, func(ctx context.Context) error {
		for _, group := range w.groups.current() {
			if input, planned := group.inputOf(instant.Time); planned {
				file := w.newBase(group, instant.Time, input.BaseInstant, snapshot.Schema(), mergedSlices{snapshot, []hudi.FileSlice{input}})
				file.inputBytes = bytesOf(input)
				p.files = append(p.files, file)
			}
		}
		attempts = slices.DeleteFunc(append(slices.Clone(w.last.Aborted), *p.write()), func(w write) bool { return w.Instant != instant.Time })
		return w.beginService(ctx, p)
	})
	if err != nil {
		return err
	}
	if instant.State == timeline.Inflight {
		if err := w.clearAttempts(ctx, p, attempts); err != nil {
			return w.failed(ctx, err, nil)
		}
	}
	if err := w.serve(ctx, p, report); err != nil {
		return err
	}
	report.GroupsCompacted += len(p.files)
	return nil
}

// oldestInput returns the base instant of the oldest slice that a compaction reads.
func (w *Writer) oldestInput(compaction string) (oldest string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, group := range w.groups.all {
		if input, planned := group.inputOf(compaction); planned {
			oldest = older(oldest, input.BaseInstant)
		}
	}
	return oldest
}

func (g *fileGroup) inputOf(compaction string) (input hudi.FileSlice, planned bool) {
	if n := len(g.slices); n > 1 && g.newest().BaseInstant == compaction {
		return g.slices[n-2], true
	}
	return input, false
}

// clearAttempts removes what weir's earlier attempts at a compaction wrote. Any other file of its
// instant would become visible beside ours, and may be half written.
func (w *Writer) clearAttempts(ctx context.Context, p *plan, attempts []write) error {
	ours := map[string]bool{}
	for _, attempt := range attempts {
		if err := w.erase(ctx, &attempt); err != nil {
			return err
		}
		for _, name := range attempt.Files {
			ours[path.Base(name)] = true
		}
	}
	for i, file := range p.files {
		if i > 0 && file.group.Partition == p.files[i-1].group.Partition {
			continue
		}
		entries, err := w.table.ListIfAny(ctx, file.group.Partition)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if name, ok := basefile.ParseName(entry.Name); ok && name.Instant == p.instant && !ours[entry.Name] {
				return refusef("another program has begun its compaction %s: let that finish, or once it is gone for good, "+
					"run weir repair --rollback %[1]s", p.instant)
			}
		}
	}
	return nil
}

// serviceMetadata holds no position, since later commits may complete first.
func (w *Writer) serviceMetadata(operation string, snapshot *hudi.Snapshot) timeline.CommitMetadata {
	schema := avro.SchemaJSON(w.config[tableconfig.NameKey], tableschema.WithoutMeta(snapshot.Schema()))
	return timeline.CommitMetadata{Operation: operation, Extra: map[string]string{timeline.SchemaKey: schema}}
}
