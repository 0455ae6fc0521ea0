package table

import (
	"encoding/binary"
	"slices"

	"github.com/weir/weir/internal/hudi/writer"
)

// buffer holds a table's changes since its last commit. They are copied end to end, which leaves the
// garbage collector no pointer to follow for each, and keeps no other table's changes alive.
type buffer struct {
	buckets map[writer.Bucket]*bucketChanges
	// recent saves hashing the bucket of nearly every change.
	recent [16]*bucketChanges
	count  int
}

type bucketChanges struct {
	bucket       writer.Bucket
	filling      []byte
	filled       [][]byte
	count, bytes int
}

const (
	// A change's header has its ordering value, its size, its key's size and its task.
	headerBytes = 8 + 4 + 4 + 4
	// Each chunk is a quarter of what its bucket has had, so that little is unused whether buckets are few or many.
	chunkBytesMax = 256 << 10
)

func (b *buffer) append(bucket writer.Bucket, change writer.Change) {
	slot := &b.recent[bucket.Number%len(b.recent)]
	if *slot == nil || (*slot).bucket != bucket {
		*slot = b.find(bucket)
	}
	(*slot).append(change)
	b.count++
}

func (b *buffer) find(bucket writer.Bucket) *bucketChanges {
	if b.buckets == nil {
		b.buckets = map[writer.Bucket]*bucketChanges{}
	}
	if b.buckets[bucket] == nil {
		b.buckets[bucket] = &bucketChanges{bucket: bucket}
	}
	return b.buckets[bucket]
}

func (in *bucketChanges) append(change writer.Change) {
	size := headerBytes + len(change.Data)
	if cap(in.filling)-len(in.filling) < size {
		if in.filling != nil {
			in.filled = append(in.filled, in.filling)
		}
		in.filling = slices.Grow([]byte(nil), max(min(in.bytes/4, chunkBytesMax)/size, 1)*size)
	}
	le := binary.LittleEndian
	at := len(in.filling)
	in.filling = in.filling[:at+size]
	stored := in.filling[at:]
	le.PutUint64(stored, uint64(change.Ordering))
	le.PutUint32(stored[8:], uint32(len(change.Data)))
	le.PutUint32(stored[12:], uint32(change.KeyBytes))
	le.PutUint32(stored[16:], uint32(change.Task))
	copy(stored[headerBytes:], change.Data)
	in.count++
	in.bytes += size
}

func (b *buffer) byBucket() map[writer.Bucket][]writer.Change {
	le := binary.LittleEndian
	all := make(map[writer.Bucket][]writer.Change, len(b.buckets))
	for bucket, in := range b.buckets {
		changes := make([]writer.Change, 0, in.count)
		for _, chunk := range append(in.filled, in.filling) {
			for len(chunk) > 0 {
				end := headerBytes + le.Uint32(chunk[8:])
				changes = append(changes, writer.Change{
					Data: chunk[headerBytes:end:end], Ordering: int64(le.Uint64(chunk)), KeyBytes: int32(le.Uint32(chunk[12:])), Task: int32(le.Uint32(chunk[16:])),
				})
				chunk = chunk[end:]
			}
		}
		all[bucket] = changes
	}
	return all
}
