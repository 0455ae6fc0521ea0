package load

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/weir/weir/change"
	"github.com/weir/weir/decode"
	"github.com/weir/weir/internal/ingest/mapping"
	"github.com/weir/weir/source"
)

// lastLogged returns the furthest place in the binlog that had been sent before the load's positions, if the sender tells such places.
//
// The table passes over the statements before its positions, so it must never get the rows from before those. They can come all the
// same: when the sender repeats them, and when Debezium's topic for the table is newer than the positions.
func (f *tableLoad) lastLogged(ctx context.Context) (last change.Stamp, err error) {
	decoder := f.opts.Mapping.NewDecoder()
	for _, stream := range f.streams {
		// Debezium's topics for rows are named after its topic for DDL.
		holdsRows := slices.ContainsFunc(f.streams, func(other source.Stream) bool { return strings.HasPrefix(string(stream), string(other)+".") })
		if _, isTopic := stream.Topic(); !isTopic || holdsRows {
			continue
		}
		for partition, cursor := range f.manifest.Positions[stream].Partitions {
			stamp, err := f.stampBefore(ctx, decoder, source.Place{Stream: stream, Partition: partition, Offset: cursor.Next})
			if err != nil {
				return change.Stamp{}, err
			}
			if stamp.Log == 0 && stamp.ID != 0 {
				return change.Stamp{}, nil // it is Canal's flat JSON
			} else if stamp.Log != 0 && (last.Log == 0 || last.SentBefore(stamp)) {
				last = stamp
			}
		}
	}
	return last, nil
}

// stampBefore returns that of the last message before a place, or none if Kafka no longer has it.
func (f *tableLoad) stampBefore(ctx context.Context, decoder decode.Decoder, at source.Place) (change.Stamp, error) {
	const markers = 2 // a tombstone, and the end of a Kafka transaction
	for offset := at.Offset - 1; offset >= max(at.Offset-1-markers, 0); offset-- {
		m, err := f.source.Peek(ctx, at.Stream, at.Partition, offset)
		if errors.Is(err, source.ErrNoMessage) || err == nil && mapping.Empty(&m) {
			continue
		} else if err != nil {
			return change.Stamp{}, err
		}
		if splitter, splits := decoder.(decode.Splitter); splits {
			if parts := splitter.Split(m.Value); parts != nil {
				m.Value = parts[len(parts)-1]
			}
		}
		return decoder.Stamp(&m), nil
	}
	return change.Stamp{}, nil
}
