package writer

import (
	"context"
	"strconv"

	"github.com/weir/weir/hudi"
	"github.com/weir/weir/hudi/timeline"
	"github.com/weir/weir/record"
)

// Replacement puts new file groups in the place of some that cannot take changes, as when they have lost a file.
type Replacement struct {
	// Old names the groups to retire, by any of their slices. It must hold every group of the buckets in New.
	Old []hudi.FileSlice
	New []Bucket
	// Kept visits the stored rows, with their meta columns, that a new group keeps.
	Kept func(ctx context.Context, at Bucket, visit func(record.Row) error) error
	// Added visits, a list at a time, the rows that it gains. None is a delete, or has the key of another row.
	Added       func(at Bucket, visit func([]Change) error) error
	MemoryBytes int64
}

// Replace makes one replacecommit, and repeats t in an ordinary commit. It reads no file of the
// old groups itself, so a pending compaction that needs one is finished afterwards, without them.
func (w *Writer) Replace(ctx context.Context, t *Table, r Replacement) error {
	if err := w.serving.Acquire(ctx, 1); err != nil {
		return err
	}
	defer w.serving.Release(1)
	if err := w.step(ctx, func() error {
		if err := w.replace(ctx, t, &r); err != nil {
			return err
		}
		return w.repeatHead(ctx)
	}); err != nil {
		return err
	}
	return w.finishCompactions(ctx, inTurn(r.MemoryBytes), new(Report))
}

func (w *Writer) replace(ctx context.Context, t *Table, r *Replacement) error {
	instant, err := w.begin(ctx, t)
	if err != nil {
		return err
	}
	p := &plan{instant: instant, action: timeline.ReplaceCommit, metadata: t.metadata("INSERT_OVERWRITE"), executor: inTurn(r.MemoryBytes)}
	for _, slice := range r.Old {
		group := w.groups.all[groupID{slice.Partition, slice.FileID}]
		if group == nil {
			return refusef("its file group %s has appeared since it was taken over: stop whatever writes it", slice.FileID)
		}
		p.replace([]*fileGroup{group})
	}
	added := &copySource{batch: &batch{instant: instant}, schema: t.storedSchema(), appends: w.appendOnly()}
	for _, at := range r.New {
		if err := w.markPartition(ctx, at.Partition, instant); err != nil {
			return err
		}
		rows := func(ctx context.Context, _ budget, visit func(record.Row) error) error {
			if err := r.Kept(ctx, at, visit); err != nil {
				return err
			}
			return r.Added(at, func(changes []Change) error {
				added.sequence += int64(len(added.changes))
				added.partition = at.Partition
				added.changes = changes
				return added.Logs(ctx, added.schema, visit, nil)
			})
		}
		p.files = append(p.files, w.newBase(w.newGroup(at), instant, "", added.schema, rowSource(rows)))
	}
	return w.execute(ctx, p)
}

// BucketOf reads the bucket in a file id, as the bucket index does. It returns -1 if there is none.
func BucketOf(fileID string) int {
	bucket, err := strconv.Atoi(fileID[:min(len(fileID), bucketDigits)])
	if err != nil {
		return -1
	}
	return bucket
}

// CheckIdle refuses a table in which another program has begun a write, as [TakeOver] would.
func (s *Status) CheckIdle(ctx context.Context) error { return s.checkPending(ctx) }
