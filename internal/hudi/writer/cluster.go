package writer

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/hudi"
	"github.com/weir/weir/hudi/timeline"
	"github.com/weir/weir/internal/hudi/meta"
)

const clusterOperation = "CLUSTER"

// mergeSmallFiles replaces an append-only table's small files with larger ones, in what Hudi calls
// a clustering. No file is named after its plan, so an interrupted one is simply rolled back.
func (w *Writer) mergeSmallFiles(ctx context.Context, policy Policy, report *Report) error {
	if policy.NoCompaction || !policy.Force && !isDue(w.view.Load().compactionAt(policy)) {
		return nil
	}
	var p *plan
	var bins [][]*fileGroup
	var planned int
	began := time.Now()
	err := w.between(ctx, func(ctx context.Context) error {
		bins = binsOf(w.groups.current(), policy)
		planned = w.backlog.Commits
		if len(bins) > 0 {
			return nil
		}
		w.backlog.reset()
		return w.recordBacklog(ctx)
	})
	if err != nil || len(bins) == 0 {
		return err
	}
	// Its schema is no older than any of those files.
	snapshot, err := w.snapshot(ctx, hudi.SnapshotOptions{})
	if err != nil {
		return w.failed(ctx, err, nil)
	}
	err = w.between(ctx, func(ctx context.Context) (err error) {
		if p, err = w.planClustering(snapshot, bins, policy.executor()); err != nil {
			return err
		}
		return w.beginService(ctx, p)
	})
	if err != nil {
		return err
	}
	if err := w.serve(ctx, p, report); err != nil {
		_ = w.between(context.WithoutCancel(ctx), w.abortService) // if this fails too, the next commit says so
		return err
	}
	for _, bin := range bins {
		report.FilesMerged += len(bin)
	}
	return w.between(ctx, func(ctx context.Context) error {
		later := w.backlog.Commits - planned
		for w.backlog.reset(); later > 0; later-- {
			w.backlog.add(began)
		}
		return w.recordBacklog(ctx)
	})
}

func (w *Writer) planClustering(snapshot *hudi.Snapshot, bins [][]*fileGroup, executor Executor) (p *plan, err error) {
	p = &plan{action: timeline.ReplaceCommit, metadata: w.serviceMetadata(clusterOperation, snapshot), executor: executor}
	if w.config.Layout() >= 2 {
		p.action = timeline.Clustering
	}
	if p.instant, err = w.nextInstant(); err != nil {
		return nil, err
	}
	named := make([][]timeline.ClusteringSlice, len(bins))
	for i, bin := range bins {
		var inputs []hudi.FileSlice
		for _, group := range bin {
			inputs = append(inputs, *group.newest())
			named[i] = append(named[i], timeline.ClusteringSlice{
				PartitionPath: group.Partition, FileID: group.fileID, BaseFile: w.table.Location(group.newest().Base.Path),
			})
		}
		p.replace(bin)
		file := w.newBase(w.newGroup(bin[0].Bucket), p.instant, "", snapshot.Schema(), mergedSlices{snapshot, inputs})
		file.inputBytes = bytesOf(inputs...)
		p.files = append(p.files, file)
	}
	p.requested, err = meta.ClusteringPlan(named)
	return p, err
}

func (w *Writer) abortService(ctx context.Context) error {
	next := w.last.next()
	next.Service = nil
	return w.abort(ctx, next, *w.last.Service)
}

// binsOf chooses the files to merge, each bin into one. A file waits until it is at most half of
// what it would become, so a row is copied only a few times on its way to the target size.
func binsOf(groups []*fileGroup, p Policy) (bins [][]*fileGroup) {
	size := func(g *fileGroup) int64 { return g.newest().Base.Size }
	small := map[string][]*fileGroup{}
	for _, group := range groups {
		if group.newest().Base != nil && size(group) < p.TargetFileBytes/2 {
			small[group.Partition] = append(small[group.Partition], group)
		}
	}
	for _, partition := range slices.Sorted(maps.Keys(small)) {
		files := small[partition]
		slices.SortStableFunc(files, func(a, b *fileGroup) int { return cmp.Compare(size(b), size(a)) })
		for len(files) > 1 {
			count := 0
			total := int64(0)
			for ; count < len(files) && total+size(files[count]) <= p.TargetFileBytes; count++ {
				total += size(files[count])
			}
			if !p.Force && 2*size(files[0]) > total {
				files = files[1:]
				continue
			}
			bin := files[:count]
			slices.SortFunc(bin, func(a, b *fileGroup) int { return cmp.Compare(a.newest().BaseInstant, b.newest().BaseInstant) })
			bins = append(bins, bin)
			files = files[count:]
		}
	}
	return bins
}
