package basefile_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weir/weir/hudi/basefile"
	"github.com/weir/weir/internal/hudi/tableschema"
	"github.com/weir/weir/record"
)

var copyOptions = basefile.WriterOptions{Schema: flatSchema(), RowGroupBytes: 100 << 10, BloomFilterBytes: 64 << 10}

// rewrite offers two row groups in three for copying, and decodes the rest.
func rewrite(t *testing.T, data []byte, options basefile.WriterOptions) (rewritten []byte, copiedRows int64, err error) {
	file, err := basefile.Open(bytes.NewReader(data), int64(len(data)))
	must(t, err)
	file.ReadAheadBytes = 20 << 10 // less than a row group
	var out bytes.Buffer
	writer, err := basefile.NewWriter(&out, options)
	must(t, err)
	offers := 0
	err = file.ScanOffering(t.Context(), options.Schema, func(group basefile.RowGroup) (bool, error) {
		offers++
		if offers%3 == 2 {
			return false, nil
		}
		copied, err := writer.Copy(group, "new.parquet")
		if copied {
			copiedRows += group.NumRows()
		}
		return copied, err
	}, func(row record.Row) error {
		row[tableschema.FileName] = record.BytesValue([]byte("new.parquet"))
		return writer.Write(row)
	})
	if err != nil {
		return nil, 0, err
	}
	must(t, writer.Close())
	if writer.Rows() != file.NumRows() {
		t.Errorf("the writer counts %d of %d rows", writer.Rows(), file.NumRows())
	}
	return out.Bytes(), copiedRows, nil
}

func TestACopyIsWhatWritingGives(t *testing.T) {
	rows := randomRows(rand.New(rand.NewPCG(5, 6)), copyOptions.Schema, 5000)
	got, copied, err := rewrite(t, writeRows(t, copyOptions, rows), copyOptions)
	must(t, err)
	if copied < 2500 {
		t.Errorf("only %d rows were copied", copied)
	}
	for _, row := range rows {
		row[tableschema.FileName] = record.BytesValue([]byte("new.parquet"))
	}
	wantWithLibrary(t, got, copyOptions.Schema, rows)
	written := openWithLibrary(t, writeRows(t, copyOptions, rows))
	if !slices.Equal(openWithLibrary(t, got).Metadata().KeyValueMetadata, written.Metadata().KeyValueMetadata) {
		t.Error("the key range or the bloom filter differs")
	}
}

func TestWhatIsNotCopied(t *testing.T) {
	data := writeRows(t, copyOptions, randomRows(rand.New(rand.NewPCG(5, 6)), copyOptions.Schema, 2000))
	wider, added, larger := copyOptions, copyOptions, copyOptions
	wider.Schema = slices.Clone(wider.Schema)
	wider.Schema[wider.Schema.Index("decimal")].Type.Precision++ // in as many bytes
	added.Schema = append(slices.Clone(added.Schema), record.Field{Name: "added", Type: record.Type{Kind: record.Int}})
	larger.RowGroupBytes *= 10
	for name, c := range map[string]struct {
		data    []byte
		options basefile.WriterOptions
	}{
		"a wider column":   {data, wider},
		"an added column":  {data, added},
		"small row groups": {data, larger},
		"another writer's": {bytes.Replace(data, []byte("weir version 1"), []byte("weir version 0"), 1), copyOptions},
	} {
		if _, copied, err := rewrite(t, c.data, c.options); err != nil || copied > 0 {
			t.Errorf("%s: %d rows were copied, with the error %v", name, copied, err)
		}
	}
}

func TestDamageIsNotCopied(t *testing.T) {
	data := writeRows(t, copyOptions, randomRows(rand.New(rand.NewPCG(5, 6)), copyOptions.Schema, 1000))
	for i, column := range openWithLibrary(t, data).Metadata().RowGroups[0].Columns {
		if i == tableschema.FileName {
			continue // it is written anew
		}
		damaged := bytes.Clone(data)
		damaged[column.MetaData.DataPageOffset+column.MetaData.TotalCompressedSize-1] ^= 1
		if _, _, err := rewrite(t, damaged, copyOptions); !errors.Is(err, basefile.ErrBadPage) {
			t.Errorf("column %d: %v", i, err)
		}
	}
}
