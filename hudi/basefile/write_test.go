package basefile_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/weir/weir/hudi/basefile"
	"github.com/weir/weir/internal/decimal"
	"github.com/weir/weir/internal/hudi/tableschema"
	"github.com/weir/weir/record"
)

func writeRows(t testing.TB, options basefile.WriterOptions, rows []record.Row) []byte {
	var out bytes.Buffer
	writer, err := basefile.NewWriter(&out, options)
	must(t, err)
	for _, row := range rows {
		if err := writer.Write(row); err != nil {
			t.Fatal(err)
		}
	}
	must(t, writer.Close())
	return out.Bytes()
}

func openWithLibrary(t testing.TB, data []byte) *parquet.File {
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
	must(t, err)
	return file
}

func libraryRows(t testing.TB, group parquet.RowGroup) (all []parquet.Row) {
	rows := group.Rows()
	defer rows.Close()
	for batch := make([]parquet.Row, 100); ; {
		n, err := rows.ReadRows(batch)
		for _, row := range batch[:n] {
			all = append(all, row.Clone())
		}
		if errors.Is(err, io.EOF) {
			return all
		}
		must(t, err)
	}
}

// randomRows gives each column its own share of nulls, from none to all. Every row has a key.
func randomRows(random *rand.Rand, schema record.Schema, count int) (rows []record.Row) {
	nulls := make([]int, len(schema))
	for i := range nulls {
		nulls[i] = []int{0, 0, 1, 500, 999, 1000}[random.IntN(6)]
	}
	for n := range count {
		row := make(record.Row, len(schema))
		for i, field := range schema {
			noise := make([]byte, random.IntN(9))
			for at := range noise {
				noise[at] = byte(random.Uint32())
			}
			switch kind := field.Type.Kind; {
			case random.IntN(1000) < nulls[i]:
			case kind == record.String:
				row[i] = record.BytesValue([]byte(string([]rune(string(noise)))))
			case kind == record.Bytes || kind == record.Decimal:
				row[i] = record.BytesValue(noise)
			case kind == record.Float || kind == record.Double:
				row[i] = record.FloatValue(float64(float32(random.NormFloat64())))
			case kind == record.Boolean:
				row[i] = record.IntValue(random.Int64N(2))
			case kind == record.Int || kind == record.Date || kind == record.TimeMillis:
				row[i] = record.IntValue(int64(int32(random.Uint32())))
			default:
				row[i] = record.IntValue(int64(random.Uint64()))
			}
		}
		row[tableschema.RecordKey] = record.BytesValue(fmt.Append(nil, "key", n))
		rows = append(rows, row)
	}
	return rows
}

func asLibraryValue(t *record.Type, physical parquet.Kind, cell record.Value) parquet.Value {
	switch {
	case cell.IsNull():
		return parquet.Value{}
	case physical == parquet.Boolean:
		return parquet.BooleanValue(cell.Int() != 0)
	case physical == parquet.Int32:
		return parquet.Int32Value(int32(cell.Int()))
	case physical == parquet.Int64:
		return parquet.Int64Value(cell.Int())
	case physical == parquet.Float:
		return parquet.FloatValue(float32(cell.Float()))
	case physical == parquet.Double:
		return parquet.DoubleValue(cell.Float())
	case physical == parquet.FixedLenByteArray:
		return parquet.FixedLenByteArrayValue(decimal.AppendFixed(nil, cell.Bytes(), decimal.Size(t.Precision)))
	}
	return parquet.ByteArrayValue(cell.Bytes())
}

// wantWithLibrary has parquet-go read the rows, and work out each chunk's statistics in its own order of values.
func wantWithLibrary(t *testing.T, data []byte, schema record.Schema, want []record.Row) {
	t.Helper()
	for _, group := range openWithLibrary(t, data).RowGroups() {
		got := libraryRows(t, group)
		for i, column := range group.ColumnChunks() {
			var values []parquet.Value
			for n, row := range got {
				if wanted := asLibraryValue(&schema[i].Type, column.Type().Kind(), want[n][i]); !parquet.Equal(row[i], wanted) {
					t.Fatalf("%s is %v, want %v", schema[i].Name, row[i], wanted)
				} else if !wanted.IsNull() {
					values = append(values, wanted)
				}
			}
			chunk := column.(*parquet.FileColumnChunk)
			least, greatest, bounded := chunk.Bounds()
			if chunk.NullCount() != int64(len(got)-len(values)) || bounded != (len(values) > 0) {
				t.Fatalf("%s has %d values in %d rows, and claims %d nulls; bounded is %t", schema[i].Name, len(values), len(got), chunk.NullCount(), bounded)
			}
			if compare := column.Type().Compare; bounded && (compare(least, slices.MinFunc(values, compare)) != 0 || compare(greatest, slices.MaxFunc(values, compare)) != 0) {
				t.Fatalf("%s claims to lie between %v and %v", schema[i].Name, least, greatest)
			}
		}
		want = want[len(got):]
	}
	if len(want) > 0 {
		t.Fatalf("%d rows are missing", len(want))
	}
}

func TestTheLibraryAgreesWithRowsAndStatistics(t *testing.T) {
	schema := flatSchema()
	for seed, c := range []struct{ rows, groupBytes int }{{1, 0}, {7, 0}, {8, 0}, {9, 0}, {100, 1}, {5000, 200 << 10}, {5000, 600 << 10}, {17_000, 0}} {
		rows := randomRows(rand.New(rand.NewPCG(uint64(seed), 1)), schema, c.rows)
		wantWithLibrary(t, writeRows(t, basefile.WriterOptions{Schema: schema, RowGroupBytes: c.groupBytes}, rows), schema, rows)
	}
}

type fullDisk struct{ room int }

var errDiskFull = errors.New("the disk is full")

func (d *fullDisk) Write(p []byte) (int, error) {
	d.room -= len(p)
	if d.room < 0 {
		return 0, errDiskFull
	}
	return len(p), nil
}

func TestAFailedWriteIsReported(t *testing.T) {
	options := basefile.WriterOptions{Schema: flatSchema(), RowGroupBytes: 100 << 10}
	rows := randomRows(rand.New(rand.NewPCG(1, 2)), options.Schema, 3000)
	size := len(writeRows(t, options, rows))
	for _, room := range []int{0, size / 2, size - 1} {
		writer, err := basefile.NewWriter(&fullDisk{room}, options)
		for i := 0; i < len(rows) && err == nil; i++ {
			err = writer.Write(rows[i])
		}
		if err == nil {
			err = writer.Close()
		}
		if !errors.Is(err, errDiskFull) {
			t.Errorf("with room for %d of %d bytes: %v", room, size, err)
		}
	}
}
