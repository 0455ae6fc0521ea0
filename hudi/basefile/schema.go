package basefile

import (
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/format"

	"github.com/weir/weir/hudi/fault"
	"github.com/weir/weir/internal/decimal"
	"github.com/weir/weir/internal/hudi/parquet"
	"github.com/weir/weir/record"
)

// meaning is a node's annotation, if it is one that changes how we read the node.
type meaning uint8

const (
	isText meaning = iota + 1
	isMap
	isList
	isDecimal
	isDate
	isTimeMillis
	isTimeMicros
	isTimestampMillis
	isTimestampMicros
	isUnsigned
)

// node is an element of the file's schema.
type node struct {
	name             string
	physical         format.Type // -1 for a group
	repetition       format.FieldRepetitionType
	meaning          meaning
	local            bool
	fixedLength      int
	precision, scale int
	childCount       int

	children                         []*node
	definitionLevel, repetitionLevel int
	firstColumn, endColumn           int
}

const nestingMax = 100

// linkSchema rebuilds the tree that the footer lists depth first, and numbers its leaves.
func (f *File) linkSchema(nodes []node) error {
	if len(nodes) == 0 || f.root != nil {
		return errors.New("it does not have one schema")
	}
	f.root = &nodes[0]
	rest, err := f.linkChildren(f.root, nodes[1:], 0)
	if err == nil && len(rest) > 0 {
		return errors.New("its schema has columns outside the root")
	}
	return err
}

func (f *File) linkChildren(parent *node, rest []node, depth int) (_ []node, err error) {
	if depth > nestingMax {
		return nil, fault.Unsupportedf("columns nested more than %d deep are not supported", nestingMax)
	}
	for range parent.childCount {
		if len(rest) == 0 {
			return nil, errors.New("its schema is cut short")
		}
		n := &rest[0]
		parent.children = append(parent.children, n)
		rest = rest[1:]
		n.definitionLevel = parent.definitionLevel
		n.repetitionLevel = parent.repetitionLevel
		n.firstColumn = len(f.columns)
		if n.repetition != format.Required {
			n.definitionLevel++
		}
		if n.repetition == format.Repeated {
			n.repetitionLevel++
		}
		switch {
		case n.repetition < 0 || n.repetition > format.Repeated || n.physical > format.FixedLenByteArray ||
			n.physical == format.FixedLenByteArray && n.fixedLength <= 0:
			return nil, fmt.Errorf("column %.80q has an impossible type", n.name)
		case n.childCount > 0 || n.physical < 0:
			if rest, err = f.linkChildren(n, rest, depth+1); err != nil {
				return nil, err
			}
		default:
			f.columns = append(f.columns, parquet.Column{
				Name: n.name, Type: n.physical, FixedLength: n.fixedLength,
				MaxDefinition: n.definitionLevel, MaxRepetition: n.repetitionLevel,
			})
		}
		n.endColumn = len(f.columns)
	}
	return rest, nil
}

// shape says how to put a value together from the entries of its columns.
type shape struct {
	*node
	typ   record.Type
	parts []*shape // a struct's fields, an array's element, or a map's key and value
	// present is the definition level from which the value is not null. An array or a map has items
	// from that of its node, which is the repeated one.
	present int
	// asStored means that it is one column's value, which needs no conversion.
	asStored bool
}

// Schema returns the file's columns. An INT96 is a timestamp, and one in nanoseconds is a long.
func (f *File) Schema() record.Schema { return structShape(f.root).typ.Fields }

func fieldShape(n *node) *shape {
	if n.repetition == format.Repeated {
		return collectionShape(record.Array, n, valueShape(n))
	}
	return valueShape(n)
}

// valueShape is the shape of one occurrence of n. It follows Parquet's rules for old lists and maps.
func valueShape(n *node) *shape {
	if n.childCount <= 0 && n.physical >= 0 {
		s := &shape{node: n, typ: n.leafType(), present: n.definitionLevel}
		isInteger := n.physical == format.Int32 || n.physical == format.Int64
		s.asStored = n.repetitionLevel == 0 && n.physical != format.Int96 && (!isInteger || s.typ.Kind != record.Decimal && n.meaning != isUnsigned)
		return s
	}
	if n.meaning != isList && n.meaning != isMap || len(n.children) != 1 || n.children[0].repetition != format.Repeated {
		return structShape(n)
	}
	switch repeated := n.children[0]; {
	case n.meaning == isMap && len(repeated.children) == 2:
		return collectionShape(record.Map, repeated, fieldShape(repeated.children[0]), fieldShape(repeated.children[1]))
	case len(repeated.children) != 1 || repeated.children[0].repetition == format.Repeated ||
		repeated.name == "array" || repeated.name == n.name+"_tuple":
		return collectionShape(record.Array, repeated, valueShape(repeated))
	default:
		return collectionShape(record.Array, repeated, fieldShape(repeated.children[0]))
	}
}

func collectionShape(kind record.Kind, repeated *node, parts ...*shape) *shape {
	typ := record.Type{Kind: kind, Elem: &parts[len(parts)-1].typ}
	return &shape{node: repeated, typ: typ, parts: parts, present: repeated.definitionLevel - 1}
}

func structShape(n *node) *shape {
	s := &shape{node: n, typ: record.Type{Kind: record.Struct}, present: n.definitionLevel}
	for _, child := range n.children {
		part := fieldShape(child)
		s.parts = append(s.parts, part)
		s.typ.Fields = append(s.typ.Fields, record.Field{Name: child.name, Type: part.typ})
	}
	return s
}

func (n *node) leafType() record.Type {
	switch {
	case n.physical == format.Boolean:
		return record.Type{Kind: record.Boolean}
	case n.physical == format.Float:
		return record.Type{Kind: record.Float}
	case n.physical == format.Double:
		return record.Type{Kind: record.Double}
	case n.physical == format.Int96:
		return record.Type{Kind: record.TimestampMicros}
	case n.meaning == isDecimal && decimal.ValidType(n.precision, n.scale):
		return record.Type{Kind: record.Decimal, Precision: n.precision, Scale: n.scale}
	case n.meaning == isUnsigned && n.physical == format.Int64:
		return record.Type{Kind: record.Decimal, Precision: 20}
	case n.physical == format.Int32 || n.physical == format.Int64:
		return record.Type{Kind: n.integerKind()}
	case n.meaning == isText:
		return record.Type{Kind: record.String}
	default:
		return record.Type{Kind: record.Bytes}
	}
}

func (n *node) integerKind() record.Kind {
	switch {
	case n.meaning == isDate:
		return record.Date
	case n.meaning == isTimeMillis:
		return record.TimeMillis
	case n.meaning == isTimeMicros:
		return record.TimeMicros
	case n.meaning == isTimestampMillis && n.local:
		return record.LocalTimestampMillis
	case n.meaning == isTimestampMillis:
		return record.TimestampMillis
	case n.meaning == isTimestampMicros && n.local:
		return record.LocalTimestampMicros
	case n.meaning == isTimestampMicros:
		return record.TimestampMicros
	case n.physical == format.Int32 && n.meaning != isUnsigned:
		return record.Int
	default:
		return record.Long
	}
}
