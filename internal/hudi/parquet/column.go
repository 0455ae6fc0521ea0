// Package parquet decodes the Thrift structures of a Parquet file and the pages of its column chunks, and writes flat files.
//
// Reading is made for files that may be damaged, on which the Parquet libraries panic or allocate
// whatever a header claims. It holds one page and one dictionary of a column at a time, and decodes a value
// only when asked, so that no count in the file sizes an allocation.
//
// Writing is quicker than parquet-go's, holds fewer copies of a large value, and can take over another file's chunks.
package parquet

import (
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/format"

	"github.com/weir/weir/hudi/fault"
	"github.com/weir/weir/record"
)

// ErrBadPage matches every error about a damaged page.
var ErrBadPage = fault.Corruptf("damaged page")

// Column describes a leaf of the file's schema.
type Column struct {
	Name                         string
	Type                         format.Type
	FixedLength                  int
	MaxDefinition, MaxRepetition int
}

// Chunk locates a column's pages in one row group. It must lie within the file.
type Chunk struct {
	Offset, Size int64
	Values       int64 // nulls included
	Codec        format.CompressionCodec
}

// ColumnReader steps through a column's entries: each is two levels and, unless it is null, a value.
type ColumnReader struct {
	// Definition and Repetition are the levels of the entry that Peek found.
	Definition, Repetition int

	source *Source
	column Column
	chunk  Chunk // the unread part
	peeked bool
	err    error

	// window is its part of the source's read-ahead, and held the bytes there that begin the unread part.
	window, held []byte
	// copied, if set, is given the bytes of each page that is read.
	copied func([]byte)

	page                     []byte
	pageOffset, pageValues   int64
	repetitions, definitions hybrid
	values                   values
}

// NewColumnReader returns a reader with no entries. See [Source.Start].
func NewColumnReader(source *Source, column Column) *ColumnReader {
	return &ColumnReader{source: source, column: column, values: values{physical: column.Type, width: widthOf(column.Type, column.FixedLength)}}
}

func (r *ColumnReader) start(chunk Chunk) {
	r.chunk = chunk
	if chunk.Values == 0 {
		r.chunk = Chunk{} // its place was not checked
	}
	r.held = nil
	r.pageValues = 0
	r.peeked = false
	r.err = nil
	r.values.hasDictionary = false
}

// Err returns the error that ended the chunk early, if any.
func (r *ColumnReader) Err() error { return r.err }

// Peek reads the levels of the next entry, and reports whether there is one.
func (r *ColumnReader) Peek() bool { return r.peeked || r.readLevels() }

func (r *ColumnReader) readLevels() bool {
	for r.err == nil && r.pageValues == 0 && r.chunk.Values > 0 {
		var header pageHeader
		var stored []byte
		header, stored, r.err = r.readPage()
		if r.err == nil {
			r.err = r.damaged(r.openPage(header, stored))
		}
	}
	if r.err != nil || r.pageValues == 0 {
		return false
	}
	r.pageValues--
	r.Repetition = r.level(&r.repetitions, r.column.MaxRepetition)
	r.Definition = r.level(&r.definitions, r.column.MaxDefinition)
	r.peeked = r.err == nil
	return r.peeked
}

func (r *ColumnReader) level(levels *hybrid, highest int) int {
	if highest == 0 {
		return 0
	}
	level, ok := levels.next()
	if !ok || level > uint64(highest) {
		r.err = r.damaged(errors.New("its levels are cut short or out of range"))
	}
	return int(level)
}

// Take consumes the next entry, which must exist, and returns its value by its physical type.
// Bytes are good until the next call of Peek or Take.
func (r *ColumnReader) Take() record.Value {
	if r.inPlainRun() {
		if value, ok := r.values.nextPlain(); ok {
			r.definitions.left--
			r.pageValues--
			return value
		}
	}
	if !r.Peek() {
		if r.err == nil {
			r.err = r.damaged(errors.New("the column ends before its row group does"))
		}
		return record.Value{}
	}
	r.peeked = false
	if r.Definition < r.column.MaxDefinition {
		return record.Value{}
	}
	value, ok := r.values.next()
	if !ok {
		r.err = r.damaged(errors.New("its values are cut short or out of range"))
		return record.Value{}
	}
	return value
}

// inPlainRun reports the usual case: the next entry is not nested, not null and not encoded, so no level need be read.
func (r *ColumnReader) inPlainRun() bool {
	run := &r.definitions
	return r.pageValues > 0 && run.left > 0 && run.packed == nil && run.repeated == uint64(r.column.MaxDefinition) &&
		r.values.encoding == format.Plain && r.column.MaxRepetition == 0 && !r.peeked && r.err == nil
}

// copyTo hands over a chunk's bytes, of which none may have been read. Without visit it decodes nothing.
func (r *ColumnReader) copyTo(write func([]byte), visit func(record.Value)) error {
	r.copied = write
	defer func() { r.copied = nil }()
	for visit != nil && r.Peek() {
		visit(r.Take())
	}
	for r.err == nil && r.chunk.Size > 0 {
		var header pageHeader
		header, _, r.err = r.readPage()
		r.chunk.Values -= header.values
	}
	if r.err == nil && r.chunk.Values != 0 {
		r.err = r.damaged(errors.New("its chunk does not hold as many values as the footer says"))
	}
	return r.err
}

func (r *ColumnReader) damaged(cause error) error {
	switch {
	case cause == nil:
		return nil
	case errors.Is(cause, fault.ErrUnsupported):
		return fmt.Errorf("column %s: %w", r.column.Name, cause)
	default:
		return fmt.Errorf("%w of column %s at offset %d: %w", ErrBadPage, r.column.Name, r.pageOffset, cause)
	}
}
