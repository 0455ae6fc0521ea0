package parquet

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go/format"
)

// boundBytes is where a chunk's least and greatest value are cut short, since every reader loads them with the footer.
const boundBytes = 256

// bounds finds the least and the greatest value of a chunk, by which engines skip it. Both are spelt as in a page.
type bounds struct {
	physical format.Type
	// above gives a short value that sorts after a long one. It is nil if bounds stay whole.
	above           func([]byte) []byte
	least, greatest []byte // nil until there is a value
}

func newBounds(leaf Leaf) bounds {
	b := bounds{physical: leaf.Type.V}
	switch _, isText := leaf.LogicalType.Value.(*format.StringType); {
	case leaf.ExactBounds || b.physical != format.ByteArray:
	case isText:
		b.above = textAbove
	default:
		b.above = bytesAbove
	}
	return b
}

// widen takes in a page's values, which have that width, or else their lengths before them.
func (b *bounds) widen(values []byte, width int) {
	if len(values) == 0 {
		return
	}
	var least, greatest []byte
	if width == 0 {
		least, greatest = extremeArrays(values)
	} else {
		least, greatest = b.extremes(values, width)
	}
	if b.above != nil && len(least) > boundBytes {
		least = least[:runeStart(least, boundBytes)]
	}
	if b.above != nil && len(greatest) > boundBytes {
		greatest = b.above(greatest)
	}
	if b.least == nil || b.less(least, b.least) {
		b.least = bytes.Clone(least)
	}
	if b.greatest == nil || b.less(b.greatest, greatest) {
		b.greatest = bytes.Clone(greatest)
	}
}

func extremeArrays(values []byte) (least, greatest []byte) {
	least, values, _ = cutSized(values)
	greatest = least
	for len(values) > 0 {
		var value []byte
		value, values, _ = cutSized(values)
		// Many columns rise or stay the same, and then one comparison is enough.
		if bytes.Compare(value, greatest) >= 0 {
			greatest = value
		} else if bytes.Compare(value, least) < 0 {
			least = value
		}
	}
	return least, greatest
}

func (b *bounds) extremes(values []byte, width int) (least, greatest []byte) {
	le := binary.LittleEndian
	if b.physical == format.Int32 || b.physical == format.Int64 {
		low := int64(math.MaxInt64)
		high := int64(math.MinInt64)
		for at := 0; at < len(values); at += width {
			n := integerOf(values[at : at+width])
			low = min(low, n)
			high = max(high, n)
		}
		return le.AppendUint64(nil, uint64(low))[:width], le.AppendUint64(nil, uint64(high))[:width]
	}
	least = values[:width]
	greatest = least
	for at := width; at < len(values); at += width {
		if value := values[at : at+width]; b.less(greatest, value) {
			greatest = value
		} else if b.less(value, least) {
			least = value
		}
	}
	return least, greatest
}

// less puts NaN before every number.
func (b *bounds) less(x, y []byte) bool {
	switch b.physical {
	case format.Int32, format.Int64:
		return integerOf(x) < integerOf(y)
	case format.Float, format.Double:
		return cmp.Less(floatOf(x), floatOf(y))
	case format.FixedLenByteArray: // a decimal, whose first byte has the sign
		if x[0] != y[0] {
			return int8(x[0]) < int8(y[0])
		}
	}
	return bytes.Compare(x, y) < 0
}

func integerOf(value []byte) int64 {
	if len(value) == 4 {
		return int64(int32(binary.LittleEndian.Uint32(value)))
	}
	return int64(binary.LittleEndian.Uint64(value))
}

func floatOf(value []byte) float64 {
	if len(value) == 4 {
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(value)))
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(value))
}

// take returns the bounds, and begins anew. A chunk with a NaN has none, since engines differ in where that sorts.
func (b *bounds) take() (least, greatest []byte) {
	least = b.least
	greatest = b.greatest
	b.least = nil
	b.greatest = nil
	if least == nil || b.physical != format.Float && b.physical != format.Double {
		return least, greatest
	} else if math.IsNaN(floatOf(least)) {
		return nil, nil
	}
	// Some engines sort -0 before 0, so a bound of zero takes in both.
	sign := len(least) - 1
	if floatOf(least) == 0 {
		least[sign] = 0x80
	}
	if floatOf(greatest) == 0 {
		greatest[sign] = 0
	}
	return least, greatest
}

// runeStart steps back to where a character begins, so that a bound of text is text too.
func runeStart(value []byte, at int) int {
	for at > 0 && !utf8.RuneStart(value[at]) {
		at--
	}
	return at
}

// bytesAbove returns a short value that sorts after a long one. A leading run of 0xFF must stay whole.
func bytesAbove(value []byte) []byte {
	for at := boundBytes - 1; at >= 0; at-- {
		if value[at] != 0xff {
			return append(value[:at:at], value[at]+1)
		}
	}
	for at := boundBytes; at < len(value); at++ {
		if value[at] != 0xff {
			return append(value[:at:at], value[at]+1)
		}
	}
	return value
}

// textAbove raises the last character that fits and has a successor.
func textAbove(value []byte) []byte {
	for kept := value[:runeStart(value, boundBytes)]; len(kept) > 0; {
		last, size := utf8.DecodeLastRune(kept)
		kept = kept[:len(kept)-size]
		next := last + 1
		if utf16.IsSurrogate(next) {
			next = 0xe000
		}
		if isBroken := last == utf8.RuneError && size == 1; !isBroken && next <= utf8.MaxRune {
			return utf8.AppendRune(kept[:len(kept):len(kept)], next)
		}
	}
	return bytesAbove(value)
}
