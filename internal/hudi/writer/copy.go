package writer

import (
	"context"
	"fmt"
	"slices"

	"github.com/weir/weir/hudi"
	"github.com/weir/weir/hudi/basefile"
	"github.com/weir/weir/hudi/logfile"
	"github.com/weir/weir/internal/hudi/avro"
	"github.com/weir/weir/internal/hudi/merge"
	"github.com/weir/weir/internal/hudi/tableschema"
	"github.com/weir/weir/record"
	"github.com/weir/weir/storage"
)

// nextBase plans a base file that holds the group's rows with the changes applied.
func (w *Writer) nextBase(t *Table, group *fileGroup, changes *batch) *dataFile {
	source := &copySource{batch: changes, table: w.table, schema: t.storedSchema(), appends: w.appendOnly()}
	var previous string
	if len(group.slices) > 0 {
		source.base = group.newest().Base
		previous = group.newest().BaseInstant
	}
	var file *dataFile
	file = w.newBase(group, changes.instant, previous, source.schema, rowSource(func(ctx context.Context, memory budget, visit func(record.Row) error) error {
		if !source.appends {
			changes.changes = lastOfEachKey(changes.changes)
		}
		if source.base == nil {
			return source.Logs(ctx, source.schema, visit, nil)
		}
		merger, err := merge.New(w.config, source.schema, memory.keys())
		if err != nil {
			return err
		}
		var copied, changed int64
		err = merger.Merge(ctx, source, source.schema, func(row record.Row) error {
			if string(row[tableschema.CommitTime].Bytes()) == changes.instant {
				changed++
			} else {
				copied++
			}
			return visit(row)
		})
		// The merge does not say why it dropped a row, so a delete is taken to have found its key.
		stat := &file.stat
		dropped := source.baseRows - copied
		stat.NumDeletes = min(dropped, int64(len(changes.changes))-changed)
		stat.NumUpdateWrites = dropped - stat.NumDeletes
		stat.NumInserts = changed - stat.NumUpdateWrites
		return err
	}))
	return file
}

// copySource is a base file, with a batch in the place of its logs, as a [merge.Source].
type copySource struct {
	*batch
	table    storage.Folder
	schema   record.Schema
	appends  bool
	base     *hudi.DataFile
	baseRows int64
}

func (s *copySource) Base(ctx context.Context, columns record.Schema, visit func(record.Row) error) error {
	file, err := s.table.Open(ctx, s.base.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	base, err := basefile.Open(file, file.Size())
	if err == nil {
		s.baseRows = base.NumRows()
		err = base.Scan(ctx, columns, visit)
	}
	if err != nil {
		return fmt.Errorf("copy %s: %w", s.table.Location(s.base.Path), err)
	}
	return nil
}

func (s *copySource) Logs(_ context.Context, columns record.Schema, visit func(record.Row) error, deleted func(logfile.Delete) error) error {
	const orderingCell, firstCell = tableschema.MetaColumns, tableschema.MetaColumns + 1
	encoded, err := avro.ParseSchema(avro.SchemaJSON("change", s.schema[firstCell:]))
	if err != nil {
		return err
	}
	projection, err := tableschema.NewProjection(s.schema, columns)
	if err != nil {
		return err
	}
	decodes := slices.ContainsFunc(columns, func(f record.Field) bool { return s.schema.Index(f.Name) >= firstCell })
	row := make(record.Row, len(s.schema))
	row[tableschema.CommitTime] = record.BytesValue([]byte(s.instant))
	row[tableschema.PartitionPath] = record.BytesValue([]byte(s.partition))
	ordering := []logfile.OrderingValue{{Type: s.schema[orderingCell].Type}}
	var seqno []byte
	for i := 0; i < len(s.changes) && err == nil; i++ {
		change := &s.changes[i]
		if change.deletes() && !s.appends {
			ordering[0].Value = record.IntValue(change.Ordering)
			if deleted != nil {
				err = deleted(logfile.Delete{Key: change.key(), Ordering: ordering})
			}
			continue
		}
		seqno = s.appendSeqno(seqno[:0], i)
		row[tableschema.CommitSeqno] = record.BytesValue(seqno)
		row[orderingCell] = record.IntValue(change.Ordering)
		row[tableschema.RecordKey] = record.BytesValue(change.key())
		if s.appends {
			row[tableschema.RecordKey] = row[tableschema.CommitSeqno] // as Hudi keys such rows
		}
		if decodes {
			err = encoded.Decode(change.Data[change.KeyBytes:], row[firstCell:])
		}
		if err == nil {
			err = visit(projection.Apply(row))
		}
	}
	return err
}
