package basefile

import (
	"bytes"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/format"

	"github.com/weir/weir/internal/decimal"
	"github.com/weir/weir/internal/hudi/avro"
	"github.com/weir/weir/internal/hudi/parquet"
	"github.com/weir/weir/internal/hudi/tableschema"
	"github.com/weir/weir/record"
)

// WriterOptions says what a [Writer] writes.
type WriterOptions struct {
	// Table is the table's name, from which the Avro record takes its own.
	Table string
	// Schema lists the columns, the five meta columns first. None may be nested.
	Schema record.Schema
	// Plain makes an ordinary Parquet file, which needs no meta columns and has no key range.
	Plain bool
	// AvroSchema, if set, is stored in the footer in place of the one made from Table and Schema.
	// Use it to keep the names and unions of a table that another writer made.
	AvroSchema string
	// RowGroupBytes bounds the uncompressed size of a row group, and so the writer's memory. The default is 32 MiB.
	RowGroupBytes int
	// BloomFilterBytes bounds the bloom filter of record keys, which a writer that uses Hudi's bloom
	// index needs in the footer. The filter is sized by the number of rows. Zero leaves it out.
	BloomFilterBytes int
	// BeforeLarge, if set, is called once, before the first row that is larger than a row group. Writing
	// such a row takes several times its size, so the caller may wait for room.
	BeforeLarge func() error
}

// Writer streams rows into a base file that every Hudi reader accepts: Snappy, version 1 pages with
// checksums, and PLAIN values.
type Writer struct {
	out        *parquet.Writer
	options    WriterOptions
	decimals   []int // the places of such columns
	groupBytes int

	rows           int64
	minKey, maxKey []byte
	bloom          *bloomFilter

	copying *copySource // the latest file that a row group was offered from
}

// Hudi's entries in a footer.
const (
	minKeyName      = "hoodie_min_record_key"
	maxKeyName      = "hoodie_max_record_key"
	bloomFilterName = "org.apache.hudi.bloomfilter"
)

// NewWriter begins a base file. Nested columns are refused.
func NewWriter(w io.Writer, options WriterOptions) (*Writer, error) {
	if !options.Plain && !options.Schema.Equal(tableschema.WithMeta(options.Schema)) {
		return nil, fmt.Errorf("a base file's schema must begin with the %d meta columns", tableschema.MetaColumns)
	}
	if options.RowGroupBytes <= 0 {
		options.RowGroupBytes = 32 << 20
	}
	if options.AvroSchema == "" {
		options.AvroSchema = avro.SchemaJSON(options.Table, options.Schema)
	}
	leaves, err := leavesOf(options.Schema, options.Plain)
	if err != nil {
		return nil, err
	}
	pageBytes := min(max(options.RowGroupBytes/len(options.Schema)/8, 4<<10), 256<<10)
	writer := &Writer{out: parquet.NewWriter(w, avro.RecordName(options.Table), leaves, pageBytes), options: options}
	for i, field := range options.Schema {
		if field.Type.Kind == record.Decimal {
			writer.decimals = append(writer.decimals, i)
		}
	}
	if options.BloomFilterBytes > 0 {
		writer.bloom = newBloomFilter(options.BloomFilterBytes)
	}
	return writer, nil
}

// Write adds a row, and keeps nothing that the row borrows. After an error the file is unusable.
func (w *Writer) Write(row record.Row) error {
	if len(row) != len(w.options.Schema) {
		return fmt.Errorf("a row of %d cells does not fit a base file of %d columns", len(row), len(w.options.Schema))
	}
	for _, i := range w.decimals {
		if field := &w.options.Schema[i]; !decimal.Fits(row[i].Bytes(), decimal.Size(field.Type.Precision)) {
			return fmt.Errorf("a value of column %s does not fit %s", field.Name, field.Type)
		}
	}
	size := 8 * len(row)
	for i := range row {
		size += len(row[i].Bytes())
	}
	if wait := w.options.BeforeLarge; wait != nil && size > w.options.RowGroupBytes {
		w.options.BeforeLarge = nil
		if err := wait(); err != nil {
			return err
		}
	}
	w.out.Add(row)
	if !w.options.Plain {
		w.noteKey(row[tableschema.RecordKey])
	}
	w.rows++
	w.groupBytes += size
	if w.groupBytes < w.options.RowGroupBytes {
		return nil
	}
	w.groupBytes = 0
	return w.out.EndGroup()
}

func (w *Writer) noteKey(cell record.Value) {
	if cell.IsNull() {
		return
	}
	key := cell.Bytes()
	if w.bloom != nil {
		w.bloom.add(key)
	}
	switch {
	case w.minKey == nil:
		w.minKey = append([]byte{}, key...)
		w.maxKey = bytes.Clone(key)
	case compareUTF16(key, w.maxKey) > 0:
		w.maxKey = append(w.maxKey[:0], key...)
	case compareUTF16(key, w.minKey) < 0:
		w.minKey = append(w.minKey[:0], key...)
	}
}

// compareUTF16 orders UTF-8 text as Java orders strings, where characters beyond U+FFFF come before U+E000.
func compareUTF16(a, b []byte) int {
	for i := range min(len(a), len(b)) {
		if x, y := a[i], b[i]; x != y {
			if x >= 0xee && y >= 0xee && (x >= 0xf0) != (y >= 0xf0) {
				return int(y) - int(x)
			}
			break
		}
	}
	return bytes.Compare(a, b)
}

// Rows returns the number of rows written.
func (w *Writer) Rows() int64 { return w.rows }

// Close writes the last row group and the footer. It does not close the underlying writer.
func (w *Writer) Close() error {
	var metadata []format.KeyValue
	if w.minKey != nil {
		metadata = []format.KeyValue{{Key: minKeyName, Value: string(w.minKey)}, {Key: maxKeyName, Value: string(w.maxKey)}}
	}
	if w.bloom != nil {
		metadata = append(metadata, format.KeyValue{Key: bloomFilterName, Value: w.bloom.encode()})
	}
	metadata = append(metadata,
		format.KeyValue{Key: "parquet.avro.schema", Value: w.options.AvroSchema},
		format.KeyValue{Key: "writer.model.name", Value: "avro"},
		// Without this, Spark refuses a file that holds a date before 1582 or a timestamp before 1900.
		format.KeyValue{Key: "org.apache.spark.version", Value: "3.3.0"},
	)
	return w.out.Close(metadata)
}
