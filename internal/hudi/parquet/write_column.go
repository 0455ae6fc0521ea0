package parquet

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/weir/weir/internal/decimal"
	"github.com/weir/weir/record"
)

const (
	pageRowsMax = 1 << 14
	// levelsRoom lies before a page's values, so that they need not move once it is known which rows are null.
	// It holds the levels' length, a run's header, and a bit for each row.
	levelsRoom = 4 + binary.MaxVarintLen16 + pageRowsMax/8
	// largePageBytes is the size past which a page's buffers are not kept for the next.
	largePageBytes = 1 << 20
)

// columnWriter builds one column's chunks.
type columnWriter struct {
	physical format.Type
	width    int // of a value in the page that is being filled; 0 for byte arrays

	page  []byte
	rows  int
	nulls []uint16 // which of those rows

	name   string
	pieces [][]byte // the chunk's headers and pages so far
	meta   format.ColumnMetaData
	bounds bounds
}

func newColumnWriter(leaf Leaf) columnWriter {
	c := columnWriter{physical: leaf.Type.V, name: leaf.Name, page: make([]byte, levelsRoom, 2*levelsRoom), bounds: newBounds(leaf)}
	c.width = widthOf(c.physical, int(leaf.TypeLength.V))
	if c.physical == format.Boolean {
		c.width = 1
	}
	return c
}

func (c *columnWriter) add(v *record.Value) {
	c.rows++
	if v.IsNull() {
		c.nulls = append(c.nulls, uint16(c.rows-1))
		return
	}
	switch le := binary.LittleEndian; c.physical {
	case format.ByteArray:
		c.page = le.AppendUint32(c.page, uint32(len(v.Bytes())))
		c.page = append(c.page, v.Bytes()...)
	case format.Int32:
		c.page = le.AppendUint32(c.page, uint32(v.Int()))
	case format.Int64:
		c.page = le.AppendUint64(c.page, uint64(v.Int()))
	case format.Float:
		c.page = le.AppendUint32(c.page, math.Float32bits(float32(v.Float())))
	case format.Double:
		c.page = le.AppendUint64(c.page, math.Float64bits(v.Float()))
	case format.Boolean:
		c.page = append(c.page, byte(min(uint64(v.Int()), 1)))
	default:
		c.page = decimal.AppendFixed(c.page, v.Bytes(), c.width)
	}
}

func (c *columnWriter) full(pageBytes int) bool {
	return len(c.page) >= levelsRoom+pageBytes || c.rows == pageRowsMax
}

// endPage compresses the page, if it has rows, and returns scratch for the next.
func (c *columnWriter) endPage(scratch []byte) []byte {
	if c.rows == 0 {
		return scratch
	}
	values := c.page[levelsRoom:]
	c.bounds.widen(values, c.width)
	if c.physical == format.Boolean {
		c.page = c.page[:levelsRoom+packBits(values)]
	}
	plain := c.page[c.putLevels():]
	var stored []byte
	if len(plain) > largePageBytes {
		stored = s2.EncodeSnappy(nil, plain)
		if len(stored) < cap(stored)/2 {
			stored = bytes.Clone(stored)
		}
		c.page = make([]byte, levelsRoom)
	} else {
		scratch = s2.EncodeSnappy(scratch[:cap(scratch)], plain)
		stored = bytes.Clone(scratch)
	}
	header := marshal(&format.PageHeader{
		Type: format.DataPage, UncompressedPageSize: int32(len(plain)), CompressedPageSize: int32(len(stored)), CRC: int32(crc32.ChecksumIEEE(stored)),
		DataPageHeader: thrift.New(format.DataPageHeader{
			NumValues: int32(c.rows), Encoding: format.Plain, DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
			Statistics: format.Statistics{NullCount: int64(len(c.nulls))},
		}),
	})
	c.pieces = append(c.pieces, header, stored)
	c.meta.NumValues += int64(c.rows)
	c.meta.Statistics.NullCount += int64(len(c.nulls))
	c.meta.TotalUncompressedSize += int64(len(header) + len(plain))
	c.meta.TotalCompressedSize += int64(len(header) + len(stored))
	c.page = c.page[:levelsRoom]
	c.nulls = c.nulls[:0]
	c.rows = 0
	return scratch
}

// packBits turns bytes of 0 and 1 into bits, in place, and returns their size.
func packBits(values []byte) int {
	size := 0
	for eight := range slices.Chunk(values, 8) {
		var packed byte
		for i, bit := range eight {
			packed |= bit << i
		}
		values[size] = packed
		size++
	}
	return size
}

// putLevels writes the definition levels just before the values, as one run, and returns where they begin.
func (c *columnWriter) putLevels() int {
	runHeader := uint64(c.rows) << 1
	var run []byte
	if len(c.nulls) == 0 {
		run = c.page[levelsRoom-1 : levelsRoom]
		run[0] = 1
	} else {
		run = c.page[levelsRoom-(c.rows+7)/8 : levelsRoom]
		runHeader = uint64(len(run))<<1 | 1
		for i := range run {
			run[i] = 0xff >> max(8*(i+1)-c.rows, 0)
		}
		for _, row := range c.nulls {
			run[row/8] &^= 1 << (row % 8)
		}
	}
	lead := binary.AppendUvarint(make([]byte, 4, 4+binary.MaxVarintLen16), runHeader)
	binary.LittleEndian.PutUint32(lead, uint32(len(lead)-4+len(run)))
	start := levelsRoom - len(run) - len(lead)
	copy(c.page[start:], lead)
	return start
}

// endChunk hands over the pages that have ended, and describes them but for their place.
func (c *columnWriter) endChunk() (format.ColumnMetaData, [][]byte) {
	meta := c.meta
	pieces := c.pieces
	meta.Type = c.physical
	meta.PathInSchema = []string{c.name}
	meta.Codec = format.Snappy
	meta.Encoding = []format.Encoding{format.Plain, format.RLE}
	meta.EncodingStats = []format.PageEncodingStats{{PageType: format.DataPage, Encoding: format.Plain, Count: int32(len(pieces) / 2)}}
	meta.Statistics.MinValue, meta.Statistics.MaxValue = c.bounds.take()
	c.meta = format.ColumnMetaData{}
	c.pieces = nil
	return meta, pieces
}
