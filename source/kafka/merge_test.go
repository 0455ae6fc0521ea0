package kafka

import (
	"fmt"
	"testing"

	"github.com/weir/weir/change"
	"github.com/weir/weir/record"
	"github.com/weir/weir/source"
)

// BenchmarkMerge takes each message from another partition than the one before, which is the worst case.
// Reading a stamp is the decoder's cost, and left out.
func BenchmarkMerge(b *testing.B) {
	const messages = 48_000
	for _, partitions := range []int{1, 12, 96} {
		b.Run(fmt.Sprint("partitions=", partitions), func(b *testing.B) {
			value := make([]byte, 930)
			queues := make([][]source.Message, partitions)
			ends := make([]int64, partitions)
			for i := range messages {
				p := i % partitions
				queues[p] = append(queues[p], source.Message{Value: value, Partition: int32(p), Offset: int64(i)})
			}
			m := &merger{fetched: record.Position{}.Clone(), decoder: &decoder{stamp: func(m *source.Message) change.Stamp { return change.Stamp{TS: m.Offset} }}}
			m.follow(&topic{leaders: make([]int32, partitions)}, ends, true)
			b.ReportAllocs()
			for b.Loop() {
				for i, p := range m.partitions {
					p.queue = queues[i]
				}
				var next int64
				for batch := m.release(); len(batch) > 0; batch = m.release() {
					if batch[0].Offset != next {
						b.Fatalf("got message %d, want %d", batch[0].Offset, next)
					}
					next += int64(len(batch))
				}
				if next != messages {
					b.Fatalf("got %d messages", next)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*messages), "ns/msg")
		})
	}
}
