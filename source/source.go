// Package source is what ingestion asks of the places that messages come from.
package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/weir/weir/change"
	"github.com/weir/weir/record"
)

// Source is a set of streams that can be read again from a position.
type Source interface {
	// Streams lists the streams there are now.
	Streams(ctx context.Context) ([]Stream, error)

	// Locate turns a start into a position.
	Locate(ctx context.Context, stream Stream, start Start) (record.Position, error)

	// Check returns a [*PositionError] if reading from a stored position would not give exactly
	// the messages that followed it.
	Check(ctx context.Context, stream Stream, at record.Position) error

	// Read delivers messages in the order to apply them, from positions that were located or checked.
	// It returns nil at the end of a source that has one, [ErrStreamsChanged], a [*PositionError]
	// if a stream is lost on the way, or the first error of deliver.
	Read(ctx context.Context, opts ReadOptions, deliver func(Batch) error) error

	// Peek returns one message. For a topic, the error matches [ErrNoMessage] if there is none at that offset.
	Peek(ctx context.Context, stream Stream, partition int32, offset int64) (Message, error)

	// Acknowledge tells the source how far the tables have got, for dashboards. Nothing resumes from it.
	Acknowledge(ctx context.Context, positions map[Stream]record.Position) error
}

// ReadOptions says what [Source.Read] reads.
type ReadOptions struct {
	From        map[Stream]record.Position
	BufferBytes int // how much may be read ahead
	// Stamp orders the messages of different partitions. It is called from one goroutine at a time.
	Stamp func(*Message) change.Stamp
	// Split, if set, turns records into their parts, for a source that merges partitions. It is called like Stamp.
	Split func([]Message) []Message
	// Once ends the read where the streams end now, even in a source that would go on.
	Once bool
}

// ErrStreamsChanged ends a read because a stream is new, is back, or was removed after all of it had been read.
var ErrStreamsChanged = errors.New("the source's streams have changed")

// Stream is the stored name of a topic, a file or a pipe: "kafka:orders", "file:/data/a.jsonl", "pipe:stdin".
type Stream string

// TopicStream names a Kafka topic. The brokers are left out, since their addresses change.
func TopicStream(topic string) Stream { return Stream("kafka:" + topic) }

// FileStream names a file by its absolute path.
func FileStream(path string) Stream { return Stream("file:" + path) }

// BinlogStream names a MySQL server's binlog, as far as it concerns one database, or all if that is
// empty. The server is left out, since another takes its place at a failover.
func BinlogStream(database string) Stream { return Stream("binlog:" + database) }

// Binlog reports whether the stream is a server's binlog.
func (s Stream) Binlog() bool { return strings.HasPrefix(string(s), "binlog:") }

// PipeStream names input that can be read only once.
func PipeStream(name string) Stream { return Stream("pipe:" + name) }

// Topic returns the name of a Kafka topic, and whether the stream is one.
func (s Stream) Topic() (string, bool) { return strings.CutPrefix(string(s), "kafka:") }

// Resumable reports whether a position in the stream means anything to a later run.
func (s Stream) Resumable() bool { return !strings.HasPrefix(string(s), "pipe:") }

// Label spells the stream for people.
func (s Stream) Label() string {
	if topic, ok := s.Topic(); ok {
		return "topic " + topic
	}
	_, name, _ := strings.Cut(string(s), ":")
	if s.Binlog() {
		return "the binlog of " + cmp.Or(name, "MySQL")
	}
	return name
}

// Batch is a run of messages from one stream. The receiver owns it.
type Batch struct {
	Stream   Stream
	Messages []Message
}

// Message is one record of a stream.
type Message struct {
	Value       []byte // empty for a record that only moves the position
	Key         []byte // a Kafka record's, in which Debezium has the row's primary key
	Err         error  // why the source could not hand over all of it
	Offset      int64
	Line        int64  // in a file, where it begins, from 1
	Fingerprint uint64 // for the cursor that follows it
	Resume      string // the same
	// Transaction is the same for the messages of one transaction, and 0 if the source does not tell.
	Transaction int64
	Partition   int32
	// Part counts from 1 the events of a record that holds several, and Partial means that more follow. See [ReadOptions.Split].
	Part    int32
	Partial bool
	// Continues means that more messages of its transaction follow.
	Continues bool
	// Unfinished marks the cut end of a file that may still grow. No position may pass it.
	Unfinished bool
}

// MaxMessageBytes lies above anything that Canal sends. A larger message is refused.
const MaxMessageBytes = 64 << 20

// TooLarge is the error for a message of size bytes, which is past [MaxMessageBytes].
func TooLarge(size int64) error {
	return fmt.Errorf("the message has %d bytes, and the limit is %d MiB", size, MaxMessageBytes>>20)
}

// Place says where a message lies.
type Place struct {
	Stream    Stream `json:"stream"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Line      int64  `json:"line,omitempty"`
	Part      int32  `json:"part,omitempty"`
}

// Pass moves a position past the message.
func (m *Message) Pass(position *record.Position) {
	switch {
	case m.Partial:
		position.Partitions[m.Partition] = record.Cursor{Next: m.Offset, Part: m.Part, Fingerprint: m.Fingerprint}
	case !m.Unfinished:
		position.Partitions[m.Partition] = record.Cursor{Next: m.Offset + 1, Fingerprint: m.Fingerprint, Resume: m.Resume}
	}
}

// Before reports whether a position has passed the message.
func (m *Message) Before(position record.Position) bool {
	return Place{Partition: m.Partition, Offset: m.Offset, Part: m.Part}.Before(position)
}

// In returns the message's place in its stream.
func (m *Message) In(stream Stream) Place {
	return Place{stream, m.Partition, m.Offset, m.Line, m.Part}
}

// Before reports whether a position in its stream has passed the place.
func (p Place) Before(position record.Position) bool {
	cursor := position.Partitions[p.Partition]
	return p.Offset < cursor.Next || p.Offset == cursor.Next && p.Part > 0 && p.Part <= cursor.Part
}

func (p Place) String() string {
	within := fmt.Sprintf("partition %d, offset %d", p.Partition, p.Offset)
	if p.Part > 0 {
		within += fmt.Sprintf(", entry %d", p.Part)
	}
	if p.Line > 0 {
		return fmt.Sprintf("%s, line %d (%s)", p.Stream.Label(), p.Line, within)
	}
	return p.Stream.Label() + ", " + within
}

// ErrNoStream says that there is no stream of a name that the source does not list, or that it may not be read.
var ErrNoStream = errors.New("there is no such stream")

// ErrNoMessage says that an offset has no message, as opposed to one that could not be read.
var ErrNoMessage = errors.New("there is no such message")

// PositionError says that a stream no longer holds what followed a position.
type PositionError struct {
	Stream Stream
	Reason string
	// Temporary says that the stream cannot be reached and nothing is lost, so no position needs a reset.
	// A read of the other streams ends with [ErrStreamsChanged] once it is back.
	Temporary bool
	// Refused says that the source is not the one that was read, or has lost part of what was read, as a
	// restored backup has. Only the operator may decide to go on from it.
	Refused bool
}

func (e *PositionError) Error() string { return e.Stream.Label() + ": " + e.Reason }
