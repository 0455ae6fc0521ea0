package parquet

import (
	"bufio"
	"encoding/binary"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/weir/weir/record"
)

// CreatedBy is in the form that parquet-java parses, or it would distrust the statistics of text. Row groups
// are copied only from files that bear it, so the version must rise if chunks are to be written anew.
const CreatedBy = "weir version 1 (build weir)"

const magic = "PAR1"

// Leaf describes a column to write. All are optional and none is nested.
type Leaf struct {
	format.SchemaElement
	// ExactBounds keeps the least and greatest value whole in the statistics, however long they are.
	ExactBounds bool
}

// Writer streams rows into a file of version 1 pages: PLAIN, in Snappy, with checksums. It holds a page
// of each column, and the compressed pages of one row group.
type Writer struct {
	out       *bufio.Writer
	offset    int64
	pageBytes int
	columns   []columnWriter
	scratch   []byte // for compressing
	rows      int64  // of the row group that is being filled
	footer    format.FileMetaData
}

// NewWriter begins a file whose schema has that name. A page ends once it has pageBytes.
func NewWriter(out io.Writer, name string, leaves []Leaf, pageBytes int) *Writer {
	w := &Writer{out: bufio.NewWriterSize(out, 64<<10), pageBytes: pageBytes, columns: make([]columnWriter, len(leaves))}
	w.footer = format.FileMetaData{Version: 2, CreatedBy: CreatedBy}
	w.footer.Schema = append(w.footer.Schema, format.SchemaElement{Name: name, NumChildren: thrift.New(int32(len(leaves)))})
	for i, leaf := range leaves {
		w.columns[i] = newColumnWriter(leaf)
		w.footer.Schema = append(w.footer.Schema, leaf.SchemaElement)
		w.footer.ColumnOrders = append(w.footer.ColumnOrders, format.ColumnOrder{Value: &format.TypeDefinedOrder{}})
	}
	w.write([]byte(magic))
	return w
}

// write leaves its error for [Writer.EndGroup] or [Writer.Close], since the buffer keeps it.
func (w *Writer) write(data []byte) {
	_, _ = w.out.Write(data)
	w.offset += int64(len(data))
}

func (w *Writer) err() error {
	_, err := w.out.Write(nil)
	return err
}

// Add takes a row with a cell for each column, by its physical type. Decimals must fit theirs.
func (w *Writer) Add(row record.Row) {
	w.rows++
	for i := range row {
		c := &w.columns[i]
		c.add(&row[i])
		if c.full(w.pageBytes) {
			w.scratch = c.endPage(w.scratch)
		}
	}
}

// EndGroup writes the rows so far, if there are any, as a row group.
func (w *Writer) EndGroup() error {
	if w.rows > 0 {
		chunks := make([]format.ColumnChunk, len(w.columns))
		for i := range w.columns {
			chunks[i].MetaData = w.writeChunk(&w.columns[i])
		}
		w.noteGroup(chunks, w.rows)
		w.rows = 0
	}
	return w.err()
}

func (w *Writer) writeChunk(c *columnWriter) format.ColumnMetaData {
	w.scratch = c.endPage(w.scratch)
	meta, pieces := c.endChunk()
	meta.DataPageOffset = w.offset
	for _, piece := range pieces {
		w.write(piece)
	}
	return meta
}

func (w *Writer) noteGroup(chunks []format.ColumnChunk, rows int64) {
	group := format.RowGroup{Columns: chunks, NumRows: rows, Ordinal: int16(len(w.footer.RowGroups))}
	for i := range chunks {
		group.TotalByteSize += chunks[i].MetaData.TotalUncompressedSize
		group.TotalCompressedSize += chunks[i].MetaData.TotalCompressedSize
	}
	group.FileOffset = w.offset - group.TotalCompressedSize
	w.footer.RowGroups = append(w.footer.RowGroups, group)
	w.footer.NumRows += rows
}

// CopiedChunk is one column of a row group that is taken over from another file as it is stored.
type CopiedChunk struct {
	// Reader has been started on the chunk, which Meta describes. Without it, every row gets the value Constant.
	Reader   *ColumnReader
	Meta     format.ColumnMetaData
	Constant record.Value
	// Visit, if set, sees each of the chunk's values. Otherwise they are not decoded.
	Visit func(record.Value)
}

// CopyGroup adds a row group from a file with the same columns and [CreatedBy]. It tests each page's checksum.
func (w *Writer) CopyGroup(rows int64, copied []CopiedChunk) error {
	if err := w.EndGroup(); err != nil {
		return err
	}
	chunks := make([]format.ColumnChunk, len(w.columns))
	for i, from := range copied {
		if from.Reader == nil {
			chunks[i].MetaData = w.writeConstant(&w.columns[i], from.Constant, rows)
			continue
		}
		chunks[i].MetaData = from.Meta
		chunks[i].MetaData.DataPageOffset = w.offset
		if err := from.Reader.copyTo(w.write, from.Visit); err != nil {
			return err
		}
	}
	w.noteGroup(chunks, rows)
	return w.err()
}

func (w *Writer) writeConstant(c *columnWriter, value record.Value, rows int64) format.ColumnMetaData {
	for range rows {
		c.add(&value)
		if c.full(w.pageBytes) {
			w.scratch = c.endPage(w.scratch)
		}
	}
	return w.writeChunk(c)
}

// Close writes the last row group, and the footer with that metadata. It does not close the underlying writer.
func (w *Writer) Close(metadata []format.KeyValue) error {
	if err := w.EndGroup(); err != nil {
		return err
	}
	w.footer.KeyValueMetadata = metadata
	footer := marshal(&w.footer)
	w.write(footer)
	w.write(slices.Concat(binary.LittleEndian.AppendUint32(nil, uint32(len(footer))), []byte(magic)))
	return w.out.Flush()
}

func marshal(structure any) []byte {
	data, err := thrift.Marshal(new(thrift.CompactProtocol), structure)
	if err != nil {
		panic(err) // it writes to memory, and every structure here is whole
	}
	return data
}
