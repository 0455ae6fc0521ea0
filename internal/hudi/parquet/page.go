package parquet

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"math/bits"

	"github.com/parquet-go/parquet-go/format"

	"github.com/weir/weir/hudi/fault"
)

type pageHeader struct {
	kind             format.PageType
	size, storedSize int64
	crc              uint32
	hasCRC           bool
	values           int64
	encoding         format.Encoding

	// Version 1 names the encodings of its levels. Version 2 gives their sizes, and does not compress them.
	repetitionEncoding, definitionEncoding format.Encoding
	repetitionBytes, definitionBytes       int64
	uncompressed                           bool
}

func parsePageHeader(r *ThriftReader) pageHeader {
	h := pageHeader{values: -1}
	r.Struct(func(id int) {
		switch id {
		case 1:
			h.kind = format.PageType(r.Int())
		case 2:
			h.size = r.Int()
		case 3:
			h.storedSize = r.Int()
		case 4:
			h.crc = uint32(r.Int())
			h.hasCRC = true
		case 5, 7: // the header of a dictionary begins as that of a version 1 page does
			r.Struct(func(field int) {
				switch {
				case field == 1:
					h.values = r.Int()
				case field == 2:
					h.encoding = format.Encoding(r.Int())
				case field == 3 && id == 5:
					h.definitionEncoding = format.Encoding(r.Int())
				case field == 4:
					h.repetitionEncoding = format.Encoding(r.Int())
				}
			}, 1, 2)
		case 8:
			r.Struct(func(field int) {
				switch field {
				case 1:
					h.values = r.Int()
				case 4:
					h.encoding = format.Encoding(r.Int())
				case 5:
					h.definitionBytes = r.Int()
				case 6:
					h.repetitionBytes = r.Int()
				case 7:
					h.uncompressed = !r.Bool()
				}
			}, 1, 4, 5, 6)
		}
	}, 1, 2, 3)
	return h
}

func (h *pageHeader) sound(room int64) bool {
	for _, n := range []int64{h.size, h.storedSize, h.repetitionBytes, h.definitionBytes} {
		if n < 0 || n > math.MaxInt32 {
			return false
		}
	}
	return h.storedSize <= room && h.repetitionBytes+h.definitionBytes <= min(h.size, h.storedSize) &&
		(h.kind == format.IndexPage || 0 <= h.values && h.values <= math.MaxInt32)
}

// readPage returns the next page as it is stored. The bytes are good until any column reads another.
func (r *ColumnReader) readPage() (header pageHeader, stored []byte, err error) {
	r.pageOffset = r.chunk.Offset
	// A header does not state its own length, and its statistics can be large.
	for window := int64(1 << 10); ; window *= 8 {
		data, err := r.source.peek(r, min(window, r.chunk.Size))
		if err != nil {
			return header, nil, err
		}
		fields := NewThriftReader(data)
		header = parsePageHeader(fields)
		if err := fields.Err(); err == nil {
			r.advance(data[:len(data)-fields.Len()])
			break
		} else if !errors.Is(err, io.ErrUnexpectedEOF) || window >= r.chunk.Size {
			return header, nil, r.damaged(fmt.Errorf("its header cannot be read: %w", err))
		}
	}
	if !header.sound(r.chunk.Size) {
		return header, nil, r.damaged(errors.New("the sizes in its header are impossible"))
	}
	if stored, err = r.source.peek(r, header.storedSize); err != nil {
		return header, nil, err
	}
	r.advance(stored)
	if header.hasCRC && crc32.ChecksumIEEE(stored) != header.crc {
		return header, nil, r.damaged(errors.New("it fails its checksum"))
	}
	return header, stored, nil
}

func (r *ColumnReader) advance(past []byte) {
	if r.copied != nil {
		r.copied(past)
	}
	n := int64(len(past))
	r.chunk.Offset += n
	r.chunk.Size -= n
	r.held = r.held[min(n, int64(len(r.held))):]
}

func (r *ColumnReader) openPage(h pageHeader, stored []byte) (err error) {
	switch h.kind {
	case format.IndexPage:
		return nil
	case format.DictionaryPage:
		if r.values.hasDictionary {
			return errors.New("it is the column's second dictionary")
		}
		dictionary, err := decompress(r.chunk.Codec, r.values.dictionary[:0], stored, int(h.size))
		if err != nil {
			return err
		}
		return r.values.setDictionary(dictionary, h.values)
	case format.DataPage, format.DataPageV2:
		if h.values > r.chunk.Values {
			return errors.New("it holds more values than the footer says")
		}
		codec := r.chunk.Codec
		levelBytes := h.repetitionBytes + h.definitionBytes
		if h.uncompressed {
			codec = format.Uncompressed
		}
		if r.page, err = decompress(codec, append(r.page[:0], stored[:levelBytes]...), stored[levelBytes:], int(h.size-levelBytes)); err != nil {
			return err
		}
		return r.openData(h, r.page)
	default:
		return fmt.Errorf("its type, %d, is unknown", h.kind)
	}
}

func (r *ColumnReader) openData(h pageHeader, data []byte) (err error) {
	var repetitions, definitions []byte
	if h.kind == format.DataPageV2 {
		repetitions = data[:h.repetitionBytes]
		data = data[h.repetitionBytes:]
		definitions = data[:h.definitionBytes]
		data = data[h.definitionBytes:]
	} else if h.values > 0 {
		if repetitions, data, err = cutLevels(data, h.repetitionEncoding, r.column.MaxRepetition); err != nil {
			return err
		}
		if definitions, data, err = cutLevels(data, h.definitionEncoding, r.column.MaxDefinition); err != nil {
			return err
		}
	}
	r.repetitions = hybrid{data: repetitions, width: bits.Len(uint(r.column.MaxRepetition))}
	r.definitions = hybrid{data: definitions, width: bits.Len(uint(r.column.MaxDefinition))}
	r.pageValues = h.values
	r.chunk.Values -= h.values
	return r.values.start(h.encoding, data)
}

func cutLevels(data []byte, encoding format.Encoding, highest int) (levels, rest []byte, err error) {
	switch {
	case highest == 0:
		return nil, data, nil
	case encoding == format.BitPacked:
		return nil, nil, fault.Unsupportedf("levels in the old BIT_PACKED encoding are not supported")
	case encoding != format.RLE:
		return nil, nil, fmt.Errorf("encoding %d is not for levels", encoding)
	}
	levels, rest, ok := cutSized(data)
	if !ok {
		return nil, nil, errShort
	}
	return levels, rest, nil
}
