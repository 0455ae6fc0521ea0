package basefile

import (
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/format"

	"github.com/weir/weir/hudi/fault"
	"github.com/weir/weir/internal/hudi/parquet"
)

// The numbers in this file are the field ids of parquet.thrift.

// parseFooter reads a FileMetaData. Pages lie between the head's magic number and dataEnd. It fails
// unless the unread bytes, if any, all lie within one value of the key-value metadata.
func (f *File) parseFooter(footer []byte, dataEnd int64, unread span) error {
	r := parquet.NewThriftReader(footer)
	r.Struct(func(id int) {
		switch id {
		case 2:
			var nodes []node
			r.List(func() { nodes = append(nodes, parseNode(r)) })
			if r.Err() == nil {
				if err := f.linkSchema(nodes); err != nil {
					r.Fail(err)
				}
			}
		case 4:
			r.List(func() { f.groups = append(f.groups, f.parseRowGroup(r, dataEnd)) })
		case 5:
			if unread != (span{}) && passesOver(r, len(footer), unread) {
				unread = span{}
			}
		case 6:
			f.byWeir = string(r.Binary()) == parquet.CreatedBy
		case 8:
			r.Fail(ErrEncrypted)
		}
	}, 1, 2, 3, 4)
	if unread != (span{}) {
		return errUnread
	}
	return r.Err()
}

var errUnread = errors.New("more of the footer must be read")

// passesOver reads the key-value metadata, and reports whether one value covers the span.
func passesOver(r *parquet.ThriftReader, footerBytes int, s span) (covered bool) {
	r.List(func() {
		r.Struct(func(id int) {
			if id == 2 {
				size := len(r.Binary())
				end := footerBytes - r.Len()
				covered = covered || r.Err() == nil && end-size <= s.from && s.to <= end
			}
		})
	})
	return covered
}

func (f *File) parseRowGroup(r *parquet.ThriftReader, dataEnd int64) rowGroup {
	group := rowGroup{number: len(f.groups)}
	r.Struct(func(id int) {
		switch id {
		case 1:
			r.List(func() {
				if len(group.chunks) == len(f.columns) {
					r.Fail(errors.New("a row group has more columns than the schema"))
					return
				}
				group.chunks = append(group.chunks, parseChunk(r, &f.columns[len(group.chunks)], dataEnd))
			})
		case 3:
			group.rows = r.Int()
		}
	}, 1, 2, 3)
	if len(group.chunks) != len(f.columns) || group.rows < 0 || len(f.columns) == 0 && group.rows > 0 {
		r.Fail(fmt.Errorf("a row group has %d rows and %d of the %d columns", group.rows, len(group.chunks), len(f.columns)))
		return group
	}
	for i, chunk := range group.chunks {
		if column := f.columns[i]; chunk.Values < group.rows || column.MaxRepetition == 0 && chunk.Values != group.rows {
			r.Fail(fmt.Errorf("column %s has %d values in a row group of %d rows", column.Name, chunk.Values, group.rows))
		}
	}
	return group
}

func parseChunk(r *parquet.ThriftReader, column *parquet.Column, dataEnd int64) parquet.Chunk {
	var chunk parquet.Chunk
	r.Struct(func(id int) {
		switch id {
		case 1:
			if len(r.Binary()) > 0 {
				r.Fail(fault.Unsupportedf("a Parquet file whose columns lie in other files is not supported"))
			}
		case 3:
			chunk = parseChunkMetadata(r, column)
		case 8, 9:
			r.Fail(ErrEncrypted)
		}
	}, 3)
	if chunk.Values != 0 && (chunk.Offset < int64(len(magic)) || chunk.Size <= 0 || chunk.Size > dataEnd-chunk.Offset) {
		r.Fail(fmt.Errorf("column %s claims %d bytes at offset %d, but the data ends at %d", column.Name, chunk.Size, chunk.Offset, dataEnd))
	}
	return chunk
}

func parseChunkMetadata(r *parquet.ThriftReader, column *parquet.Column) parquet.Chunk {
	var chunk parquet.Chunk
	var dictionaryOffset int64
	r.Struct(func(id int) {
		switch id {
		case 1:
			if physical := r.Int(); physical != int64(column.Type) {
				r.Fail(fmt.Errorf("column %s is %s in the schema, and type %d in a row group", column.Name, column.Type, physical))
			}
		case 3:
			var name []byte
			r.List(func() { name = r.Binary() })
			if string(name) != column.Name {
				r.Fail(fmt.Errorf("a row group has column %.80q where the schema has %.80q", name, column.Name))
			}
		case 4:
			chunk.Codec = format.CompressionCodec(r.Int())
		case 5:
			chunk.Values = r.Int()
		case 7:
			chunk.Size = r.Int()
		case 9:
			chunk.Offset = r.Int()
		case 11:
			dictionaryOffset = r.Int()
		}
	}, 1, 2, 3, 4, 5, 6, 7, 9)
	// Some writers put 0 for "no dictionary".
	if 0 < dictionaryOffset && dictionaryOffset < chunk.Offset {
		chunk.Offset = dictionaryOffset
	}
	return chunk
}

// parseNode reads a SchemaElement.
func parseNode(r *parquet.ThriftReader) node {
	n := node{physical: -1}
	r.Struct(func(id int) {
		switch id {
		case 1:
			n.physical = format.Type(r.Int())
		case 2:
			n.fixedLength = int(int32(r.Int()))
		case 3:
			n.repetition = format.FieldRepetitionType(r.Int())
		case 4:
			n.name = string(r.Binary())
		case 5:
			n.childCount = int(r.Int())
		case 6:
			n.meaning = convertedTypes[r.Int()]
		case 7:
			n.scale = int(r.Int())
		case 8:
			n.precision = int(r.Int())
		case 10:
			r.Struct(func(id int) { n.parseLogicalType(r, id) })
		}
	}, 4)
	return n
}

// convertedTypes gives the meanings of the annotations that came before logical types.
var convertedTypes = map[int64]meaning{
	0: isText, 1: isMap, 2: isMap, 3: isList, 4: isText, 5: isDecimal, 6: isDate, 7: isTimeMillis, 8: isTimeMicros,
	9: isTimestampMillis, 10: isTimestampMicros, 13: isUnsigned, 14: isUnsigned, 19: isText,
}

// parseLogicalType reads one branch of the LogicalType union. It leaves the converted type in force
// where the branch is unknown.
func (n *node) parseLogicalType(r *parquet.ThriftReader, branch int) {
	switch branch {
	case 1, 4, 12:
		n.meaning = isText
	case 2:
		n.meaning = isMap
	case 3:
		n.meaning = isList
	case 5:
		n.meaning = isDecimal
		r.Struct(func(id int) {
			switch id {
			case 1:
				n.scale = int(r.Int())
			case 2:
				n.precision = int(r.Int())
			}
		})
	case 6:
		n.meaning = isDate
	case 7:
		n.parseTimeUnit(r, isTimeMillis, isTimeMicros)
	case 8:
		n.parseTimeUnit(r, isTimestampMillis, isTimestampMicros)
	}
}

func (n *node) parseTimeUnit(r *parquet.ThriftReader, millis, micros meaning) {
	r.Struct(func(id int) {
		switch id {
		case 1:
			n.local = !r.Bool()
		case 2:
			r.Struct(func(unit int) {
				switch unit {
				case 1:
					n.meaning = millis
				case 2:
					n.meaning = micros
				}
			})
		}
	})
}
