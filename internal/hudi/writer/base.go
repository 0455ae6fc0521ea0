package writer

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/weir/weir/hudi"
	"github.com/weir/weir/hudi/basefile"
	"github.com/weir/weir/hudi/fault"
	"github.com/weir/weir/hudi/tableconfig"
	"github.com/weir/weir/hudi/timeline"
	"github.com/weir/weir/internal/hudi/tableschema"
	"github.com/weir/weir/record"
	"github.com/weir/weir/storage"
)

// budget shares out the memory for writing one base file. The keys are let go before the first row group fills.
// The shares leave room for garbage, for reading ahead, and for the page of each column that is being read or filled.
type budget int64

func budgetOf(bytes int64) budget { return budget(cmp.Or(bytes, defaultMemoryBytes)) }

func (b budget) keys() int     { return int(b * 9 / 16) }
func (b budget) rowGroup() int { return int(min(b/4, 128<<20)) }

// bloomFilter is also bounded because every reader loads it, with the footer.
func (b budget) bloomFilter() int { return int(min(b/64+1, 2<<20)) }

// rowSource visits the rows of a new base file. Visit may change a row's file name.
type rowSource func(ctx context.Context, memory budget, visit func(record.Row) error) error

// baseContent fills a new base file.
type baseContent interface {
	fill(ctx context.Context, memory budget, base *basefile.Writer, fileName string) error
}

func (rows rowSource) fill(ctx context.Context, memory budget, base *basefile.Writer, fileName string) error {
	return rows(ctx, memory, namingFile(base, fileName))
}

func namingFile(base *basefile.Writer, fileName string) func(record.Row) error {
	cell := record.BytesValue([]byte(fileName))
	return func(row record.Row) error {
		row[tableschema.FileName] = cell
		return base.Write(row)
	}
}

// mergedSlices is the rows of some slices as they are. So a row group that no log has changed is copied, and not decoded.
type mergedSlices struct {
	snapshot *hudi.Snapshot
	slices   []hudi.FileSlice
}

func (m mergedSlices) fill(ctx context.Context, memory budget, base *basefile.Writer, fileName string) error {
	options := hudi.ScanOptions{MemoryBytes: memory.keys(), Untouched: func(group basefile.RowGroup) (bool, error) { return base.Copy(group, fileName) }}
	for _, slice := range m.slices {
		if err := m.snapshot.ScanSlice(ctx, slice, options, namingFile(base, fileName)); err != nil {
			return err
		}
	}
	return nil
}

// newBase plans a group's base file at instant. One that replaces no file is left out if it has no rows.
func (w *Writer) newBase(group *fileGroup, instant, previous string, schema record.Schema, rows baseContent) *dataFile {
	name := basefile.Name{FileID: group.fileID, WriteToken: w.writeToken(group.Bucket), Instant: instant}.String()
	path := storage.Join(group.Partition, name)
	file := &dataFile{group: group, marker: path + createMarker, stat: timeline.WriteStat{
		FileID: group.fileID, PartitionPath: group.Partition, Path: path, PrevCommit: cmp.Or(previous, "null"),
	}}
	file.body = w.baseBody(file, name, previous == "", schema, rows)
	return file
}

func (w *Writer) baseBody(file *dataFile, name string, isFirst bool, schema record.Schema, rows baseContent) func(context.Context, budget, io.Writer) error {
	table := w.config[tableconfig.NameKey]
	return func(ctx context.Context, memory budget, out io.Writer) error {
		options := basefile.WriterOptions{Table: table, Schema: schema, RowGroupBytes: memory.rowGroup(), BloomFilterBytes: memory.bloomFilter()}
		hasTurn := false
		options.BeforeLarge = func() error {
			err := file.largeRows.Acquire(ctx, 1)
			hasTurn = err == nil
			return err
		}
		defer func() {
			if hasTurn {
				file.largeRows.Release(1)
			}
		}()
		base, err := basefile.NewWriter(out, options)
		if err != nil {
			return err
		}
		if err := rows.fill(ctx, memory, base, name); err != nil {
			return missingAsCorrupt(err)
		}
		file.stat.NumWrites = base.Rows()
		if isFirst {
			file.stat.NumInserts = base.Rows()
			if base.Rows() == 0 {
				return errNoRows
			}
		}
		return base.Close()
	}
}

func missingAsCorrupt(err error) error {
	if _, converting := errors.AsType[*conversionError](err); !converting && errors.Is(err, fs.ErrNotExist) {
		return fault.Corruptf("a committed file is missing: %v", err)
	}
	return err
}

// rowsOf reads a slice, merged.
func rowsOf(snapshot *hudi.Snapshot, slice hudi.FileSlice) rowSource {
	return func(ctx context.Context, memory budget, visit func(record.Row) error) error {
		return snapshot.ScanSlice(ctx, slice, hudi.ScanOptions{MemoryBytes: memory.keys()}, visit)
	}
}
