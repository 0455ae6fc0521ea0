package basefile

import (
	"fmt"

	library "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/weir/weir/hudi/fault"
	"github.com/weir/weir/internal/decimal"
	"github.com/weir/weir/internal/hudi/parquet"
	"github.com/weir/weir/internal/hudi/tableschema"
	"github.com/weir/weir/record"
)

func leavesOf(schema record.Schema, plain bool) ([]parquet.Leaf, error) {
	leaves := make([]parquet.Leaf, len(schema))
	named := map[string]bool{}
	for i, field := range schema {
		node := parquetLeaf(field.Type)
		if node == nil {
			return nil, fault.Unsupportedf("column %s is %s, and weir cannot write nested columns", field.Name, field.Type.Kind)
		}
		if named[field.Name] {
			return nil, fmt.Errorf("two columns are named %s", field.Name)
		}
		named[field.Name] = true
		// The meta columns are short, and Hudi's indexes take the record key's bounds for keys.
		leaves[i] = parquet.Leaf{SchemaElement: elementOf(field, node.Type()), ExactBounds: !plain && i < tableschema.MetaColumns}
	}
	return leaves, nil
}

func elementOf(field record.Field, t library.Type) format.SchemaElement {
	element := format.SchemaElement{Name: field.Name}
	element.Type.Set(*t.PhysicalType())
	element.RepetitionType.Set(format.Optional)
	if logical := t.LogicalType(); logical != nil {
		element.LogicalType = *logical
	}
	if converted := t.ConvertedType(); converted != nil {
		element.ConvertedType.Set(*converted)
	}
	if field.Type.Kind == record.Decimal {
		element.TypeLength.Set(int32(t.Length())) // Hive refuses a length on any other type
		element.Precision.Set(int32(field.Type.Precision))
		element.Scale.Set(int32(field.Type.Scale))
	}
	return element
}

func parquetLeaf(t record.Type) library.Node {
	switch t.Kind {
	case record.Boolean:
		return library.Leaf(library.BooleanType)
	case record.Int:
		return library.Leaf(library.Int32Type)
	case record.Long:
		return library.Leaf(library.Int64Type)
	case record.Float:
		return library.Leaf(library.FloatType)
	case record.Double:
		return library.Leaf(library.DoubleType)
	case record.Decimal:
		return library.Decimal(t.Scale, t.Precision, library.FixedLenByteArrayType(decimal.Size(t.Precision)))
	case record.String:
		return library.String()
	case record.Bytes:
		return library.Leaf(library.ByteArrayType)
	case record.Date:
		return library.Date()
	case record.TimeMillis:
		return library.Time(library.Millisecond)
	case record.TimeMicros:
		return library.Time(library.Microsecond)
	case record.TimestampMillis, record.LocalTimestampMillis:
		return library.TimestampAdjusted(library.Millisecond, t.Kind == record.TimestampMillis)
	case record.TimestampMicros, record.LocalTimestampMicros:
		return library.TimestampAdjusted(library.Microsecond, t.Kind == record.TimestampMicros)
	default:
		return nil
	}
}
