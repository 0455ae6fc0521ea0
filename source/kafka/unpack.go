package kafka

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/zeebo/xxh3"

	"github.com/weir/weir/source"
)

// unpack goes a run of batches at a time, so that their records are fingerprinted and stamped while in the CPU's cache.
func (s *Source) unpack(f *fetch, answer *kmsg.FetchResponseTopicPartition) error {
	const runBytes = 128 << 10
	rest := answer.RecordBatches
	whole := wholeBatches(rest, len(rest))
	f.firstHeader = header(rest)
	f.cutHeader = header(rest[whole:])
	slab := slabs.Get().(*recordSlab)
	defer slab.release()
	for rest, first := rest[:whole], true; ; first = false {
		size := len(rest)
		if len(answer.AbortedTransactions) == 0 { // one of those may span any cut
			size = wholeBatches(rest, runBytes)
		}
		answer.RecordBatches = rest[:size]
		rest = rest[size:]
		if err := s.unpackRun(f, answer, slab); err != nil {
			return err
		}
		if len(rest) == 0 {
			f.compacted = len(answer.AbortedTransactions) == 0 && f.records < f.next-f.offset
			return nil
		}
		if first {
			f.messages = slices.Grow(f.messages, len(f.messages)*len(rest)/size*9/8)
		}
	}
}

// wholeBatches returns the size of the record batches that begin before limit and are not cut off.
func wholeBatches(batches []byte, limit int) (size int) {
	const lengthEnd = 12 // a batch begins with its offset and its length
	for size < limit && size+lengthEnd <= len(batches) {
		end := size + lengthEnd + int(binary.BigEndian.Uint32(batches[size+8:]))
		if end > len(batches) {
			break
		}
		size = end
	}
	return size
}

// header returns a record batch's offset, length, checksum, times and producer, or nothing if they are cut off.
func header(batch []byte) string {
	const headerBytes = 61
	if len(batch) < headerBytes {
		return ""
	}
	return string(batch[:headerBytes])
}

// recordSlab lends franz-go the records of one run, which are a sixth of all that a message would allocate.
type recordSlab struct {
	records []kgo.Record
	lent    int
}

var slabs = sync.Pool{New: func() any { return new(recordSlab) }}

func (s *recordSlab) GetRecords(n int) []kgo.Record {
	if s.lent+n > len(s.records) {
		s.records = make([]kgo.Record, s.lent+n)
		s.lent = 0
	}
	s.lent += n
	return s.records[s.lent-n : s.lent : s.lent]
}

func (*recordSlab) PutRecords([]kgo.Record) {}

func (s *recordSlab) release() {
	clear(s.records) // or they would keep the answer alive
	slabs.Put(s)
}

// unpackRun keeps transaction markers as empty messages, so that a position can reach a partition's end.
func (s *Source) unpackRun(f *fetch, answer *kmsg.FetchResponseTopicPartition, slab *recordSlab) error {
	slab.lent = 0
	// One pass in order fetches the run into the cache. The checksum reads three places at once, and takes three times as long without it.
	_ = bytes.Count(answer.RecordBatches, []byte{0})
	options := kgo.ProcessFetchPartitionOpts{Offset: f.next, IsolationLevel: kgo.ReadCommitted(), KeepControlRecords: true, Pools: []kgo.Pool{slab}}
	unpacked, next := kgo.ProcessFetchPartition(options, answer, s.decompressor, func(batch kgo.FetchBatchMetrics) {
		f.wireBytes += batch.CompressedBytes
		f.plainBytes += batch.UncompressedBytes
	})
	if unpacked.Err != nil {
		return unpacked.Err
	}
	f.answered = true
	f.next = next
	f.committedEnd = unpacked.LastStableOffset
	if f.committedEnd < 0 { // the broker knows no transactions
		f.committedEnd = unpacked.HighWatermark
	}
	f.records += int64(len(unpacked.Records))
	first := len(f.messages)
	for _, r := range unpacked.Records {
		m := source.Message{Partition: f.partition, Offset: r.Offset, Fingerprint: (xxh3.Hash(r.Value) ^ uint64(r.Timestamp.UnixMilli())<<1) | 1}
		if !r.Attrs.IsControl() {
			m.Value = r.Value
			m.Key = r.Key
		}
		f.messages = append(f.messages, m)
	}
	if f.decoder != nil {
		f.decoder.prepare(f, first)
	}
	return nil
}
