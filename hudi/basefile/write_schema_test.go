package basefile

import (
	"bytes"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/weir/weir/record"
)

func TestOnlyAFixedColumnHasALengthAsHiveNeeds(t *testing.T) {
	var schema record.Schema
	for kind := record.Boolean; kind < record.Struct; kind++ {
		schema = append(schema, record.Field{Name: kind.String(), Type: record.Type{Kind: kind, Precision: 9}})
	}
	var file bytes.Buffer
	w, err := NewWriter(&file, WriterOptions{Table: "t", Schema: schema, Plain: true})
	if err == nil {
		err = w.Close()
	}
	if err != nil {
		t.Fatal(err)
	}
	written, err := parquet.OpenFile(bytes.NewReader(file.Bytes()), int64(file.Len()))
	if err != nil {
		t.Fatal(err)
	}
	for _, element := range written.Metadata().Schema[1:] {
		if element.TypeLength.Valid != (element.Name == "decimal") {
			t.Errorf("%s has the length %+v", element.Name, element.TypeLength)
		}
	}
}
