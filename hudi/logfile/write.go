package logfile

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"sync"

	"github.com/weir/weir/internal/hudi/avro"
)

type headerEntry struct {
	key   uint32
	value string
}

// frame returns the bytes that go before and after a block's content.
func frame(kind BlockType, contentBytes int64, header ...headerEntry) (head, tail []byte) {
	be := binary.BigEndian
	head = be.AppendUint64([]byte(magic), 0)
	head = be.AppendUint32(be.AppendUint32(head, formatVersion), uint32(kind))
	head = be.AppendUint32(head, uint32(len(header)))
	for _, entry := range header {
		head = append(be.AppendUint32(be.AppendUint32(head, entry.key), uint32(len(entry.value))), entry.value...)
	}
	head = be.AppendUint64(head, uint64(contentBytes))
	beforeTrailer := uint64(len(head)) + uint64(contentBytes) + 4
	be.PutUint64(head[len(magic):], beforeTrailer-uint64(len(magic)))
	return head, be.AppendUint64(be.AppendUint32(nil, 0), beforeTrailer)
}

// blockBytesMax is the most that Hudi's readers, which hold a block's length in an int, can read.
const blockBytesMax = math.MaxInt32 - 1<<20

// With hundreds of tables, a buffer for each log would be a sixth of all that ingestion allocates.
var writeBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 256<<10) }}

// DataWriter streams one Avro data block.
type DataWriter struct {
	out       *bufio.Writer
	tail      []byte
	records   int
	bytesLeft int64
}

// NewDataWriter begins a block of the commit at instant. A block states its length first, so it must
// be told the number of records and the sum of their lengths. The schema includes the meta columns.
func NewDataWriter(w io.Writer, instant, schema string, records int, recordBytes int64) (*DataWriter, error) {
	contentBytes := 8 + 4*int64(records) + recordBytes
	if contentBytes+int64(len(schema)) > blockBytesMax {
		return nil, fmt.Errorf("a log block of %d bytes is more than Hudi can read", contentBytes)
	}
	head, tail := frame(AvroBlock, contentBytes, headerEntry{instantKey, instant}, headerEntry{schemaKey, schema})
	head = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(head, contentVersion), uint32(records))
	d := &DataWriter{out: writeBuffers.Get().(*bufio.Writer), tail: tail, records: records, bytesLeft: recordBytes}
	d.out.Reset(w)
	_, err := d.out.Write(head)
	return d, err
}

// Append writes one record, whose Avro encoding is the parts end to end.
func (d *DataWriter) Append(parts ...[]byte) error {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	d.records--
	d.bytesLeft -= int64(size)
	if d.out.Available() < 4+size {
		if err := d.out.Flush(); err != nil {
			return err
		}
	}
	record := binary.BigEndian.AppendUint32(d.out.AvailableBuffer(), uint32(size))
	for _, part := range parts {
		if len(part) <= d.out.Size() {
			record = append(record, part...)
			continue
		}
		// A large value is not copied. An error stays with the writer.
		_, _ = d.out.Write(record)
		_, _ = d.out.Write(part)
		record = d.out.AvailableBuffer()
	}
	_, err := d.out.Write(record)
	return err
}

// Close ends the block and flushes it. It fails if the records were not as announced. It must be the last call.
func (d *DataWriter) Close() error {
	defer func() {
		d.out.Reset(nil)
		writeBuffers.Put(d.out)
		d.out = nil
	}()
	if d.records != 0 || d.bytesLeft != 0 {
		return fmt.Errorf("log block differs from its announced size by %d records and %d bytes", -d.records, -d.bytesLeft)
	}
	if _, err := d.out.Write(d.tail); err != nil {
		return err
	}
	return d.out.Flush()
}

// Deletes collects the keys of one delete block, in the form of table version 6 and later.
// The zero value is empty.
type Deletes struct {
	encoded []byte
	count   int
}

// Add deletes a key, with the value that its ordering column, a long, would have.
func (d *Deletes) Add(key []byte, partition string, ordering int64) {
	const stringBranch = 1
	d.encoded = avro.AppendBytes(avro.AppendLong(d.encoded, stringBranch), key)
	d.encoded = avro.AppendBytes(avro.AppendLong(d.encoded, stringBranch), partition)
	d.encoded = avro.AppendLong(avro.AppendLong(d.encoded, longBranch), ordering)
	d.count++
}

const longBranch = 3

// Len returns the number of keys added.
func (d *Deletes) Len() int { return d.count }

// Reset empties the list and keeps its memory.
func (d *Deletes) Reset() {
	d.encoded = d.encoded[:0]
	d.count = 0
}

// WriteBlock writes the keys as a block of the commit at instant, or nothing if there are none.
// The schema is that of the commit's data blocks.
func (d *Deletes) WriteBlock(w io.Writer, instant, schema string) error {
	if d.count == 0 {
		return nil
	}
	count := avro.AppendLong(nil, int64(d.count))
	payloadBytes := len(count) + len(d.encoded) + 1
	if payloadBytes+len(schema) > blockBytesMax {
		return fmt.Errorf("a delete block of %d bytes is more than Hudi can read", payloadBytes)
	}
	head, tail := frame(DeleteBlock, 8+int64(payloadBytes), headerEntry{instantKey, instant}, headerEntry{schemaKey, schema})
	head = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(head, contentVersion), uint32(payloadBytes))
	const endOfArray = 0
	for _, part := range [][]byte{append(head, count...), d.encoded, append([]byte{endOfArray}, tail...)} {
		if _, err := w.Write(part); err != nil {
			return err
		}
	}
	return nil
}

// RollbackBlock returns the command block by which the rollback at instant cancels the earlier
// blocks of target in a file slice.
func RollbackBlock(instant, target string) []byte {
	head, tail := frame(CommandBlock, 0,
		headerEntry{instantKey, instant}, headerEntry{targetInstantKey, target}, headerEntry{commandKey, rollbackCommand})
	return append(head, tail...)
}
