package basefile

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/parquet-go/parquet-go/format"

	"github.com/weir/weir/hudi/fault"
	"github.com/weir/weir/internal/hudi/parquet"
	"github.com/weir/weir/internal/hudi/tableschema"
	"github.com/weir/weir/record"
)

// Scan calls visit with each row, as the given columns: one that the file lacks is null, and one of
// a narrower type is widened. Only those columns are read. The row and all that it
// borrows are good until visit returns.
func (f *File) Scan(ctx context.Context, columns record.Schema, visit func(record.Row) error) error {
	return f.ScanOffering(ctx, columns, func(RowGroup) (bool, error) { return false, nil }, visit)
}

// ScanOffering is [File.Scan], but calls offer before each row group. The rows of one that it takes are not visited.
func (f *File) ScanOffering(ctx context.Context, columns record.Schema, offer func(RowGroup) (taken bool, err error), visit func(record.Row) error) error {
	root := structShape(f.root)
	for i, part := range root.parts {
		// An INT96 has no unit of its own.
		if want := columns.Index(part.name); part.physical == format.Int96 && part.parts == nil && want >= 0 {
			if kind := columns[want].Type.Kind; kind == record.TimestampMillis || kind == record.LocalTimestampMillis {
				part.typ.Kind = kind
				root.typ.Fields[i].Type.Kind = kind
			}
		}
	}
	projection, err := tableschema.NewProjection(root.typ.Fields, columns)
	if err != nil {
		return err
	}
	a := assembler{readers: make([]*parquet.ColumnReader, len(f.columns))}
	source := f.pages()
	var used []int
	for i, part := range root.parts {
		if projection.Uses(i) {
			used = append(used, i)
			for c := part.firstColumn; c < part.endColumn; c++ {
				a.readers[c] = parquet.NewColumnReader(source, f.columns[c])
			}
		}
	}
	stored := make(record.Row, len(root.parts))
	for _, group := range f.groups {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if taken, err := offer(RowGroup{f, group}); err != nil {
			return err
		} else if taken {
			continue
		}
		source.Start(a.readers, group.chunks)
		for n := range group.rows {
			if n%1024 == 0 && ctx.Err() != nil {
				return ctx.Err()
			}
			a.arena = a.arena[:0]
			a.items = 0
			for _, i := range used {
				if part := root.parts[i]; part.asStored {
					stored[i] = a.take(part.firstColumn)
				} else {
					stored[i] = a.read(part)
				}
			}
			if a.err != nil {
				return a.err
			}
			if err := visit(projection.Apply(stored)); err != nil {
				return err
			}
		}
		if err := a.finish(); err != nil {
			return err
		}
	}
	return nil
}

// itemsMax bounds a row's nested values, since a few bytes of levels can stand for billions of nulls.
const itemsMax = 1 << 22

// assembler puts rows together from the entries of their columns.
type assembler struct {
	readers []*parquet.ColumnReader // nil for a column that is not wanted
	arena   []byte
	items   int
	err     error
}

func (a *assembler) finish() error {
	for _, reader := range a.readers {
		if reader == nil {
			continue
		}
		if reader.Peek() {
			return fmt.Errorf("%w: a column has more rows than its row group", ErrBadPage)
		}
		if err := reader.Err(); err != nil {
			return err
		}
	}
	return nil
}

func (a *assembler) take(column int) record.Value {
	value := a.readers[column].Take()
	if a.err == nil {
		a.err = a.readers[column].Err()
	}
	return value
}

// skip passes the one entry that each column has for a null or an empty collection.
func (a *assembler) skip(s *shape) {
	for column := s.firstColumn; column < s.endColumn; column++ {
		a.take(column)
	}
}

func (a *assembler) read(s *shape) record.Value {
	if s.firstColumn == s.endColumn {
		return record.Value{}
	}
	if s.parts == nil {
		return a.leaf(s)
	}
	first := a.readers[s.firstColumn]
	if !first.Peek() || first.Definition < s.present {
		a.skip(s)
		return record.Value{}
	}
	if first.Definition < s.definitionLevel {
		a.skip(s)
		return record.ItemsValue(nil)
	}
	items := make([]record.Value, 0, len(s.parts))
	for more := true; more && a.err == nil; {
		for i, part := range s.parts {
			item := a.read(part)
			if s.typ.Kind == record.Map && i == 0 && part.typ.Kind != record.String {
				item = record.BytesValue(record.AppendText(nil, &part.typ, item))
			}
			items = append(items, item)
		}
		a.items += len(s.parts)
		if a.items > itemsMax {
			a.err = fault.Unsupportedf("a row of more than %d nested values is not supported", itemsMax)
		}
		more = s.typ.Kind != record.Struct && first.Peek() && first.Repetition == s.repetitionLevel
	}
	return record.ItemsValue(items)
}

func (a *assembler) leaf(s *shape) record.Value {
	value := a.take(s.firstColumn)
	start := len(a.arena)
	switch isInteger := s.physical == format.Int32 || s.physical == format.Int64; {
	case value.IsNull():
		return value
	case s.physical == format.Int96:
		return record.IntValue(int96Time(value.Bytes(), s.typ.Kind))
	case isInteger && s.typ.Kind == record.Decimal:
		if s.meaning == isUnsigned {
			a.arena = append(a.arena, 0)
		}
		a.arena = binary.BigEndian.AppendUint64(a.arena, uint64(value.Int()))
	case isInteger && s.meaning == isUnsigned:
		return record.IntValue(int64(uint32(value.Int())))
	case s.repetitionLevel > 0 && len(value.Bytes()) > 0:
		// The rest of the row may lie in the next page, which will overwrite this one.
		a.arena = append(a.arena, value.Bytes()...)
	default:
		return value
	}
	return record.BytesValue(a.arena[start:])
}

// int96Time reads the nanoseconds of a day and a Julian day.
func int96Time(data []byte, unit record.Kind) int64 {
	const julianEpoch, microsPerDay = 2440588, 24 * 60 * 60 * 1e6
	nanos := int64(binary.LittleEndian.Uint64(data))
	day := int64(int32(binary.LittleEndian.Uint32(data[8:])))
	if unit == record.TimestampMicros {
		return (day-julianEpoch)*microsPerDay + nanos/1e3
	}
	return (day-julianEpoch)*(microsPerDay/1e3) + nanos/1e6
}
