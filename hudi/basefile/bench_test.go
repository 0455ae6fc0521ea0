package basefile_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress/snappy"

	"github.com/weir/weir/hudi/basefile"
	"github.com/weir/weir/internal/hudi/tableschema"
	"github.com/weir/weir/record"
)

const benchRows = 50_000

func benchTable() (record.Schema, []record.Row) {
	schema := tableschema.WithMeta(record.Schema{
		{Name: "id", Type: record.Type{Kind: record.Long}},
		{Name: "city", Type: record.Type{Kind: record.String}},
		{Name: "note", Type: record.Type{Kind: record.String}},
		{Name: "total", Type: record.Type{Kind: record.Double}},
		{Name: "created", Type: record.Type{Kind: record.TimestampMicros}},
	})
	text := func(parts ...any) record.Value { return record.BytesValue(fmt.Append(nil, parts...)) }
	var rows []record.Row
	for n := range int64(benchRows) {
		rows = append(rows, record.Row{
			text("20260301101500123"), text("20260301101500123_0_", n), text(n), text(""), text("f.parquet"),
			record.IntValue(n), text("city ", n%50), text("a note on order ", n*7919), record.FloatValue(float64(n) / 8), record.IntValue(n * 1000003),
		})
	}
	return schema, rows
}

// quickSnappy is Snappy at weir's effort. The library's own codec tries harder, for twice the time.
type quickSnappy struct{ snappy.Codec }

func (*quickSnappy) Encode(dst, src []byte) ([]byte, error) { return s2.EncodeSnappy(dst, src), nil }

// BenchmarkWrite gives the library its quickest way: values that are ready, in batches, a column at a time.
func BenchmarkWrite(b *testing.B) {
	schema, rows := benchTable()
	options := basefile.WriterOptions{Schema: schema, Plain: true}
	written := openWithLibrary(b, writeRows(b, options, rows))
	columns := make([][]parquet.Value, len(schema))
	for _, row := range libraryRows(b, written.RowGroups()[0]) {
		for i, value := range row {
			columns[i] = append(columns[i], value)
		}
	}
	run := func(name string, write func()) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				write()
			}
			b.ReportMetric(float64(b.N)*benchRows/b.Elapsed().Seconds(), "rows/s")
		})
	}
	run("weir", func() { writeRows(b, options, rows) })
	run("parquet-go", func() {
		const batch = 64
		w := parquet.NewGenericWriter[any](new(bytes.Buffer), written.Schema(), parquet.Compression(&quickSnappy{}), parquet.DataPageVersion(1), parquet.DefaultEncoding(&parquet.Plain))
		for at := 0; at < benchRows; at += batch {
			for i, column := range w.ColumnWriters() {
				_, err := column.WriteRowValues(columns[i][at:min(at+batch, benchRows)])
				must(b, err)
			}
		}
		must(b, w.Close())
	})
}

// BenchmarkScan decodes every page of a base file into rows.
func BenchmarkScan(b *testing.B) {
	schema, table := benchTable()
	data := writeRows(b, basefile.WriterOptions{Table: "t", Schema: schema}, table)
	run := func(name string, scan func() (rows int, err error)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if rows, err := scan(); err != nil || rows != benchRows {
					b.Fatalf("read %d rows: %v", rows, err)
				}
			}
			b.ReportMetric(float64(b.N)*benchRows/b.Elapsed().Seconds(), "rows/s")
		})
	}
	run("weir", func() (rows int, err error) {
		file, err := basefile.Open(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			return 0, err
		}
		err = file.Scan(b.Context(), schema, func(record.Row) error {
			rows++
			return nil
		})
		return rows, err
	})
	batch := make([]parquet.Row, 256)
	run("parquet-go", func() (rows int, err error) {
		reader := parquet.NewReader(bytes.NewReader(data))
		defer reader.Close()
		for err == nil {
			var n int
			n, err = reader.ReadRows(batch)
			rows += n
		}
		if errors.Is(err, io.EOF) {
			return rows, nil
		}
		return rows, err
	})
}
