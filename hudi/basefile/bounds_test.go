package basefile_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"

	"github.com/weir/weir/hudi/basefile"
	"github.com/weir/weir/internal/hudi/tableschema"
	"github.com/weir/weir/record"
)

// fileOfValue writes one row, with a key and one column, and opens it with the library's reader.
func fileOfValue(t *testing.T, kind record.Kind, key, value string) *parquet.File {
	t.Helper()
	schema := tableschema.WithMeta(record.Schema{{Name: "value", Type: record.Type{Kind: kind}}})
	row := make(record.Row, len(schema))
	row[tableschema.RecordKey] = record.BytesValue([]byte(key))
	row[tableschema.MetaColumns] = record.BytesValue([]byte(value))
	return openWithLibrary(t, writeRows(t, basefile.WriterOptions{Table: "t", Schema: schema}, []record.Row{row}))
}

func TestStatisticsDoNotRepeatALargeValue(t *testing.T) {
	noise := make([]byte, 1<<20)
	random := rand.New(rand.NewPCG(1, 2))
	for i := range noise {
		noise[i] = byte('0' + random.IntN(75))
	}
	key := strings.Repeat("k", 1000)
	for _, kind := range []record.Kind{record.String, record.Bytes} {
		file := fileOfValue(t, kind, key, string(noise))
		if file.Size() > int64(len(noise))+20_000 {
			t.Errorf("%s: a value of %d bytes takes %d", kind, len(noise), file.Size())
		}
		keys := file.Metadata().RowGroups[0].Columns[tableschema.RecordKey].MetaData.Statistics
		least, _ := file.Lookup("hoodie_min_record_key")
		greatest, _ := file.Lookup("hoodie_max_record_key")
		if least != key || greatest != key || string(keys.MinValue) != key || string(keys.MaxValue) != key {
			t.Errorf("%s: the key's range is not exact", kind)
		}
	}
}

func TestBoundsHoldTheirValue(t *testing.T) {
	for kind, units := range map[record.Kind][]string{
		record.String: {"a", "\x7f", "\u07ff", "语", "\ud7ff", "\ufffd", "\uffff", "😀", "\U0010ffff"},
		record.Bytes:  {"\x00", "\x80", "\xfe", "\xff"},
	} {
		var values []string
		for _, unit := range units {
			for _, count := range []int{0, 20, 256, 257, 2000} {
				run := strings.Repeat(unit, count)
				values = append(values, run, "a"+run, run+strings.Repeat("z", 2000))
			}
		}
		for _, value := range values {
			file := fileOfValue(t, kind, "k", value)
			group := file.Metadata().RowGroups[0].Columns[tableschema.MetaColumns].MetaData.Statistics
			// Only a leading run of the greatest byte or character has nothing short above it.
			short := !strings.HasPrefix(value, units[len(units)-1])
			least, greatest := string(group.MinValue), string(group.MaxValue)
			switch {
			case least > value || greatest < value:
				t.Errorf("%s: %.20q of %d bytes lies outside %.20q and %.20q", kind, value, len(value), least, greatest)
			case len(least) > 260 || short && len(greatest) > 260:
				t.Errorf("%s: %.20q has bounds of %d and %d bytes", kind, value, len(least), len(greatest))
			case kind == record.String && short && !utf8.ValidString(least+greatest):
				t.Errorf("%.20q has bounds that are not UTF-8", value)
			}
		}
	}
}

func TestBoundsOfFloatsMisleadNoEngine(t *testing.T) {
	minusZero := math.Copysign(0, -1)
	for _, c := range []struct{ values, want []float64 }{
		{[]float64{2, -1.5, math.Inf(1)}, []float64{-1.5, math.Inf(1)}},
		{[]float64{0}, []float64{minusZero, 0}},
		{[]float64{minusZero}, []float64{minusZero, 0}},
		{[]float64{math.NaN(), 1}, nil},
		{[]float64{1, math.NaN(), 2}, nil},
		{append(make([]float64, 40_000), math.NaN()), nil}, // in a later page
	} {
		for _, kind := range []record.Kind{record.Float, record.Double} {
			var rows []record.Row
			for _, value := range c.values {
				rows = append(rows, record.Row{record.FloatValue(value)})
			}
			data := writeRows(t, basefile.WriterOptions{Schema: record.Schema{{Name: "n", Type: record.Type{Kind: kind}}}, Plain: true}, rows)
			var got []float64
			if least, greatest, ok := openWithLibrary(t, data).RowGroups()[0].ColumnChunks()[0].(*parquet.FileColumnChunk).Bounds(); ok && kind == record.Float {
				got = []float64{float64(least.Float()), float64(greatest.Float())}
			} else if ok {
				got = []float64{least.Double(), greatest.Double()}
			}
			if fmt.Sprint(got) != fmt.Sprint(c.want) { // which tells the zeros apart
				t.Errorf("%s: %v ends %d values, and their bounds are %v; want %v", kind, c.values[len(c.values)-1], len(c.values), got, c.want)
			}
		}
	}
}
