package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir/weir/record"
	"github.com/weir/weir/source"
)

// withTopic retries use with a fresh description of the stream's topic. A topic that was deleted, or has had no leader
// for too long, gives a [*source.PositionError].
func (s *Source) withTopic(ctx context.Context, stream source.Stream, purpose string, use func(context.Context, *topic) error) error {
	name, _ := stream.Topic()
	err := s.retry(ctx, purpose+" "+stream.Label(), func(ctx context.Context) error {
		topics, err := s.describe(ctx, name)
		if outage, ok := errors.AsType[*outageError](err); ok && outage.overdue(s.config.Timeout) {
			return finalError{outage}
		} else if absent := errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.TopicAuthorizationFailed); absent && !is[*outageError](err) && !s.lists(stream) {
			return finalError{fmt.Errorf("%w: %w", source.ErrNoStream, err)}
		} else if err != nil {
			return err
		}
		return use(ctx, topics[name])
	})
	if outage, ok := errors.AsType[*outageError](err); ok && ctx.Err() == nil && s.reached.Load() {
		return outage.lost(s.config.Timeout)
	}
	return err
}

// Locate implements [source.Source]. A time is compared with each record's Kafka timestamp.
func (s *Source) Locate(ctx context.Context, stream source.Stream, start source.Start) (position record.Position, err error) {
	err = s.withTopic(ctx, stream, "find the start of", func(ctx context.Context, t *topic) error {
		starts, ends, err := s.bounds(ctx, t, committedEnd)
		if err != nil {
			return err
		}
		offsets, err := s.startOffsets(ctx, t, start, starts, ends)
		if err != nil {
			return err
		}
		position = record.Position{ID: t.idText(), Partitions: map[int32]record.Cursor{}}
		previous := map[int32]int64{}
		for partition, offset := range offsets {
			if offset > starts[partition] {
				previous[int32(partition)] = offset - 1
			}
		}
		last, err := s.recordsAt(ctx, t, previous)
		for partition, offset := range offsets {
			position.Partitions[int32(partition)] = record.Cursor{Next: offset, Fingerprint: last[int32(partition)].Fingerprint}
		}
		return err
	})
	return position, err
}

func (s *Source) startOffsets(ctx context.Context, t *topic, start source.Start, starts, ends []int64) ([]int64, error) {
	switch {
	case start.Earliest():
		return starts, nil
	case start.Latest:
		return ends, nil
	case start.Offsets == nil:
		offsets, err := s.offsets(ctx, t, offsetQuery{max(start.Time.UnixMilli(), 0), readCommitted})
		for partition, offset := range offsets {
			if offset < 0 {
				offsets[partition] = ends[partition]
			}
		}
		return offsets, err
	}
	offsets := make([]int64, len(starts))
	for partition := range offsets {
		offset, given := start.Offsets[int32(partition)]
		if !given || len(start.Offsets) != len(offsets) {
			return nil, finalf("topic %s has partitions 0 to %d: the start needs one offset for each", t.name, len(offsets)-1)
		}
		if offset < starts[partition] || offset > ends[partition] {
			return nil, finalf("topic %s, partition %d can start at offsets %d to %d, not at %d", t.name, partition, starts[partition], ends[partition], offset)
		}
		offsets[partition] = offset
	}
	return offsets, nil
}

// Check implements [source.Source].
func (s *Source) Check(ctx context.Context, stream source.Stream, at record.Position) error {
	return s.withTopic(ctx, stream, "confirm the position in", func(ctx context.Context, t *topic) error { return s.check(ctx, t, at) })
}

func (s *Source) check(ctx context.Context, t *topic, at record.Position) error {
	lost := func(format string, args ...any) error {
		return &source.PositionError{Stream: t.stream(), Reason: fmt.Sprintf(format, args...)}
	}
	if id := t.idText(); id != "" && at.ID != "" && id != at.ID {
		return lost("it was deleted and re-created: its id was %s and is now %s", at.ID, id)
	}
	if read := slices.Collect(maps.Keys(at.Partitions)); len(read) > 0 && int(slices.Max(read)) >= len(t.leaders) {
		return lost("it was deleted and re-created: it has lost partition %d", slices.Max(read))
	}
	starts, ends, err := s.bounds(ctx, t, logEnd)
	if err != nil {
		return err
	}
	previous := map[int32]int64{}
	for partition := range int32(len(t.leaders)) {
		switch cursor := at.Partitions[partition]; {
		case cursor.Next < starts[partition]:
			return lost("Kafka no longer retains offsets %d to %d of partition %d, and their changes were never applied",
				cursor.Next, starts[partition]-1, partition)
		case cursor.Last() >= ends[partition]:
			return lost("it was re-created or truncated: partition %d ends at offset %d, but was read up to %d", partition, ends[partition], cursor.Next)
		case cursor.Last() >= starts[partition] && cursor.Fingerprint != 0:
			previous[partition] = cursor.Last()
		}
	}
	last, err := s.recordsAt(ctx, t, previous)
	if err != nil {
		return err
	}
	// A record that compaction has removed proves nothing either way, so the topic's id or another partition must.
	same := at.ID != "" && t.hasID()
	compacted := int32(-1)
	for _, partition := range slices.Sorted(maps.Keys(previous)) {
		switch {
		case last[partition].compacted:
			compacted = partition
		case last[partition].Fingerprint == at.Partitions[partition].Fingerprint:
			same = true
		default:
			return lost("it was re-created or rewritten: offset %d of partition %d is not the record that was read there", previous[partition], partition)
		}
	}
	if compacted >= 0 && !same {
		return lost("compaction has removed the record that was read last, at offset %d of partition %d, and with no topic id nothing else shows "+
			"that this is the same topic; if it is, reading can go on from the offsets %s", previous[compacted], compacted, at)
	}
	return nil
}

// Peek implements [source.Source].
func (s *Source) Peek(ctx context.Context, stream source.Stream, partition int32, offset int64) (message source.Message, err error) {
	err = s.withTopic(ctx, stream, "read", func(ctx context.Context, t *topic) error {
		if partition < 0 || int(partition) >= len(t.leaders) {
			return finalf("topic %s has partitions 0 to %d, not %d", t.name, len(t.leaders)-1, partition)
		}
		starts, ends, err := s.bounds(ctx, t, committedEnd)
		if err != nil {
			return err
		}
		if offset < starts[partition] || offset >= ends[partition] {
			return finalf("%w: topic %s, partition %d has no offset %d; it begins at %d and ends before %d",
				source.ErrNoMessage, t.name, partition, offset, starts[partition], ends[partition])
		}
		records, err := s.recordsAt(ctx, t, map[int32]int64{partition: offset})
		message = records[partition].Message
		if err == nil && !records[partition].found {
			return finalf("%w: in topic %s, partition %d, the record at offset %d was aborted or compacted away", source.ErrNoMessage, t.name, partition, offset)
		}
		return err
	})
	return message, err
}
