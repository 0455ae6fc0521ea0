package basefile

import (
	"fmt"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/weir/weir/internal/hudi/parquet"
	"github.com/weir/weir/internal/hudi/tableschema"
	"github.com/weir/weir/record"
)

// RowGroup is a run of a file's rows that is stored together.
type RowGroup struct {
	file  *File
	group rowGroup
}

// NumRows returns the number of rows that the footer claims.
func (g RowGroup) NumRows() int64 { return g.group.rows }

// copySource is a file whose row groups are offered to a writer.
type copySource struct {
	file    *File
	groups  []format.RowGroup // nil if none can be copied
	pages   *parquet.Source
	readers []*parquet.ColumnReader
}

// Copy adds a row group's rows with another file name, and decodes only their keys. It reports false, and
// adds nothing, unless a Writer with the same columns wrote the group. It leaves small groups too, so that they are joined.
// After an error the file is unusable.
func (w *Writer) Copy(from RowGroup, fileName string) (copied bool, err error) {
	if w.copying == nil || w.copying.file != from.file {
		if w.copying, err = w.openForCopy(from.file); err != nil {
			return false, err
		}
	}
	source := w.copying
	if source.groups == nil || source.groups[from.group.number].TotalByteSize < int64(w.options.RowGroupBytes/4) {
		return false, nil
	}
	source.pages.Start(source.readers, from.group.chunks)
	chunks := make([]parquet.CopiedChunk, len(source.readers))
	for i, reader := range source.readers {
		chunks[i] = parquet.CopiedChunk{Reader: reader, Meta: source.groups[from.group.number].Columns[i].MetaData}
	}
	chunks[tableschema.FileName].Constant = record.BytesValue([]byte(fileName))
	chunks[tableschema.RecordKey].Visit = w.noteKey
	w.rows += from.NumRows()
	w.groupBytes = 0
	return true, w.out.CopyGroup(from.NumRows(), chunks)
}

func (w *Writer) openForCopy(file *File) (*copySource, error) {
	source := &copySource{file: file, pages: file.pages()}
	if w.options.Plain || !file.byWeir || !file.Schema().Equal(w.options.Schema) {
		return source, nil
	}
	encoded, err := readFooter(file.source, file.size)
	if err != nil {
		return nil, err
	}
	// The statistics come from the library, which may be trusted with a footer that has been walked.
	var footer struct {
		RowGroups []format.RowGroup `thrift:"4,required"`
	}
	if err := thrift.Unmarshal(new(thrift.CompactProtocol), encoded, &footer); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadFooter, err)
	}
	source.groups = footer.RowGroups
	source.readers = make([]*parquet.ColumnReader, len(file.columns))
	for i, column := range file.columns {
		if i != tableschema.FileName {
			source.readers[i] = parquet.NewColumnReader(source.pages, column)
		}
	}
	return source, nil
}
