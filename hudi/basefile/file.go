package basefile

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/weir/weir/hudi/fault"
	"github.com/weir/weir/internal/hudi/parquet"
	"github.com/weir/weir/internal/readat"
)

// What can be wrong with a Parquet file. All but ErrEncrypted also match [fault.ErrCorrupt].
var (
	// ErrEmpty is for a file too short to hold the two magic numbers and a footer's length.
	ErrEmpty = fault.Corruptf("too short to be a Parquet file")
	// ErrNoHeadMagic is for a file that does not begin as Parquet does. It may match ErrTruncated too.
	ErrNoHeadMagic = fault.Corruptf("no Parquet magic number at the head")
	// ErrTruncated is for a file that does not end as Parquet does.
	ErrTruncated = fault.Corruptf("no Parquet magic number at the tail")
	// ErrBadFooter is for a footer that cannot be decoded, or that points outside the file.
	ErrBadFooter = fault.Corruptf("damaged Parquet footer")
	// ErrBadPage is for a page that fails its checksum or cannot be decoded.
	ErrBadPage = parquet.ErrBadPage
	// ErrEncrypted matches [fault.ErrUnsupported].
	ErrEncrypted = fault.Unsupportedf("the Parquet file is encrypted")
)

const (
	magic          = "PAR1"
	encryptedMagic = "PARE"
	tailBytes      = 8 // the footer's length, and the magic number
)

// File is a Parquet file whose footer is sound.
type File struct {
	// ReadAheadBytes bounds what a scan or a check fetches ahead, in few requests. [Open] sets it to 4 MiB.
	ReadAheadBytes int

	source  io.ReaderAt
	size    int64
	byWeir  bool // by [Writer], as it is today
	root    *node
	columns []parquet.Column
	groups  []rowGroup
}

type rowGroup struct {
	number int
	rows   int64
	chunks []parquet.Chunk
}

// Hudi's footers hold a bloom filter of some 430 KB, too much to allocate for each of many files.
var footerBuffers = sync.Pool{New: func() any { return new([]byte) }}

// The ends of a large footer that are read first. They hold the metadata of a hundred or so column chunks, and a schema.
const footerHeadBytes, footerTailBytes = 32 << 10, 16 << 10

// span is a range of a footer's bytes.
type span struct{ from, to int }

// Open checks the size, both magic numbers and the footer of a Parquet file, and reads no page.
func Open(source io.ReaderAt, size int64) (*File, error) {
	footerBytes, err := checkEnds(source, size)
	if err != nil {
		return nil, err
	}
	dataEnd := size - tailBytes - footerBytes
	if footerBytes == 0 || dataEnd < int64(len(magic)) {
		return nil, fmt.Errorf("%w: its length, %d, does not fit a file of %d bytes", ErrBadFooter, footerBytes, size)
	}
	buffer := footerBuffers.Get().(*[]byte)
	defer footerBuffers.Put(buffer)
	*buffer = slices.Grow((*buffer)[:0], int(footerBytes))[:footerBytes]
	footer := *buffer
	unread := span{0, int(footerBytes)}
	// Nearly all of such a footer is one value that nothing here looks at, so its two ends may be enough.
	if len(footer) > 2*(footerHeadBytes+footerTailBytes) {
		unread = span{footerHeadBytes, len(footer) - footerTailBytes}
		err := errors.Join(readat.Full(source, footer[:unread.from], dataEnd), readat.Full(source, footer[unread.to:], dataEnd+int64(unread.to)))
		if err != nil {
			return nil, err
		}
		if file := newFile(source, size); file.parseFooter(footer, dataEnd, unread) == nil {
			return file, nil
		}
	}
	if err := readat.Full(source, footer[unread.from:unread.to], dataEnd+int64(unread.from)); err != nil {
		return nil, err
	}
	file := newFile(source, size)
	if err := file.parseFooter(footer, dataEnd, span{}); errors.Is(err, fault.ErrUnsupported) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadFooter, err)
	}
	return file, nil
}

func newFile(source io.ReaderAt, size int64) *File {
	return &File{ReadAheadBytes: 4 << 20, source: source, size: size}
}

func checkEnds(source io.ReaderAt, size int64) (footerBytes int64, err error) {
	ends := make([]byte, len(magic)+tailBytes)
	if size < int64(len(ends)) {
		return 0, fmt.Errorf("%w: %d bytes", ErrEmpty, size)
	}
	head := ends[:4]
	length := ends[4:8]
	tail := ends[8:]
	if err := errors.Join(readat.Full(source, head, 0), readat.Full(source, ends[4:], size-tailBytes)); err != nil {
		return 0, err
	}
	headSound := string(head) == magic || string(head) == encryptedMagic
	tailSound := string(tail) == magic
	switch {
	case headSound && string(tail) == encryptedMagic:
		return 0, ErrEncrypted
	case !headSound && !tailSound:
		return 0, fmt.Errorf("%w (found %v), and %w (found %v)", ErrNoHeadMagic, head, ErrTruncated, tail)
	case !headSound:
		return 0, fmt.Errorf("%w (found %v)", ErrNoHeadMagic, head)
	case !tailSound:
		return 0, fmt.Errorf("%w (found %v)", ErrTruncated, tail)
	}
	return int64(binary.LittleEndian.Uint32(length)), nil
}

// readFooter returns the whole footer of a file that [Open] has accepted.
func readFooter(source io.ReaderAt, size int64) ([]byte, error) {
	footerBytes, err := checkEnds(source, size)
	if err != nil {
		return nil, err
	}
	footer := make([]byte, min(footerBytes, size))
	return footer, readat.Full(source, footer, size-tailBytes-footerBytes)
}

// NumRows returns the number of rows that the footer claims.
func (f *File) NumRows() int64 {
	var rows int64
	for _, group := range f.groups {
		rows += group.rows
	}
	return rows
}

// CheckPages decodes every page, tests the checksums of those that have one, and compares each
// column's rows with the footer. It returns an error that matches [fault.ErrUnsupported] only if it
// found no damage in the columns that it can decode.
func (f *File) CheckPages(ctx context.Context) error {
	var unchecked error
	source := f.pages()
	for _, group := range f.groups {
		for first := 0; first < len(f.columns); {
			readers := f.readersFrom(first, group, source)
			source.Start(readers, group.chunks[first:])
			for i, reader := range readers {
				rows, err := countRows(ctx, reader)
				switch {
				case errors.Is(err, fault.ErrUnsupported):
					unchecked = err
				case err != nil:
					return err
				case rows != group.rows:
					return fmt.Errorf("%w: column %s has %d rows in a row group of %d", ErrBadPage, f.columns[first+i].Name, rows, group.rows)
				}
			}
			first += len(readers)
		}
	}
	return unchecked
}

func (f *File) pages() *parquet.Source {
	return &parquet.Source{File: f.source, ReadAheadBytes: f.ReadAheadBytes}
}

// readersFrom returns readers for one column, and for as many after it as can be fetched with it.
func (f *File) readersFrom(first int, group rowGroup, source *parquet.Source) (readers []*parquet.ColumnReader) {
	var bytes int64
	for i := first; i < len(f.columns); i++ {
		bytes += group.chunks[i].Size
		if i > first && bytes > int64(f.ReadAheadBytes) {
			break
		}
		readers = append(readers, parquet.NewColumnReader(source, f.columns[i]))
	}
	return readers
}

func countRows(ctx context.Context, reader *parquet.ColumnReader) (rows int64, err error) {
	for entries := 0; reader.Peek(); entries++ {
		if entries%(1<<16) == 0 && ctx.Err() != nil {
			return 0, ctx.Err()
		}
		if reader.Repetition == 0 {
			rows++
		}
		reader.Take()
	}
	return rows, reader.Err()
}
