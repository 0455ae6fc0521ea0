package mapping

import (
	"slices"

	"github.com/weir/weir/internal/hudi/writer"
)

// Changes is a run of encoded changes, end to end.
type Changes struct {
	arena      []byte
	changes    []encodedChange
	partitions []string
}

type encodedChange struct {
	start, end, keyBytes, bucket, partition int32
}

// Len returns the number of changes.
func (c *Changes) Len() int { return len(c.changes) }

// Bytes is the memory that the changes hold.
func (c *Changes) Bytes() int64 { return int64(cap(c.arena)) }

// At returns change i, and where it goes.
func (c *Changes) At(i int) (writer.Change, writer.Bucket) {
	one := &c.changes[i]
	return writer.Change{Data: c.arena[one.start:one.end], KeyBytes: one.keyBytes}, writer.Bucket{Partition: c.partitions[one.partition], Number: int(one.bucket)}
}

// Discard forgets the changes, but unlike [Encoder.Reset] not the names of their partitions.
func (c *Changes) Discard() { c.truncate(0) }

// truncate keeps the first n changes.
func (c *Changes) truncate(n int) {
	c.changes = c.changes[:n]
	c.arena = c.arena[:0]
	if n > 0 {
		c.arena = c.arena[:c.changes[n-1].end]
	}
}

func (c *Changes) clone() Changes {
	return Changes{slices.Clone(c.arena), slices.Clone(c.changes), slices.Clone(c.partitions)}
}
