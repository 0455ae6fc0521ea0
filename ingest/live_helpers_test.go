package ingest_test

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/change"
	"github.com/weir/weir/ingest"
	"github.com/weir/weir/internal/ingest/pipeline"
	"github.com/weir/weir/internal/retry"
	"github.com/weir/weir/internal/testkit/bubble"
	"github.com/weir/weir/record"
	"github.com/weir/weir/source"
	"github.com/weir/weir/storage"
	"github.com/weir/weir/storage/faulty"
)

var canal = source.TopicStream("canal")

// topics is a source in memory, which gives its messages in the order in which they were sent.
type topics struct {
	source.Source
	partitions int32
	// deaf leaves each acknowledgement unanswered, and pace is how long a batch takes to arrive.
	deaf bool
	pace time.Duration

	mu      sync.Mutex
	streams []source.Stream
	sent    []sentMessage
	ends    map[source.Stream]record.Position
	expired record.Position // what lies before it is gone
	changed chan struct{}   // closed at the next change
	// once ends a read at the last message, and reads counts them.
	once  bool
	reads int
	// failingPeeks is how many more calls of Peek fail.
	failingPeeks int
}

type sentMessage struct {
	source.Message
	stream source.Stream
}

func (s *topics) change(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *topics) list(streams ...source.Stream) { s.change(func() { s.streams = streams }) }

// sendTo returns the last message.
func (s *topics) sendTo(stream source.Stream, partition int32, messages ...string) (last source.Message) {
	s.change(func() {
		end := s.ends[stream].Clone()
		for _, value := range messages {
			last = source.Message{Value: []byte(value), Partition: partition, Offset: end.Partitions[partition].Next}
			last.Pass(&end)
			s.sent = append(s.sent, sentMessage{last, stream})
		}
		s.ends[stream] = end
	})
	return last
}

func (s *topics) Streams(context.Context) ([]source.Stream, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.streams, nil
}

func (s *topics) Locate(_ context.Context, stream source.Stream, at source.Start) (record.Position, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	start := record.Position{}.Clone()
	for partition := range s.partitions {
		start.Partitions[partition] = record.Cursor{}
	}
	if at.Latest {
		return start.Later(s.ends[stream]), nil
	}
	return start.Later(s.expired), nil
}

func (s *topics) Check(_ context.Context, stream source.Stream, at record.Position) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !at.Reached(s.expired) {
		return &source.PositionError{Stream: stream, Reason: "retention has removed what followed"}
	}
	return nil
}

func (s *topics) Acknowledge(ctx context.Context, _ map[source.Stream]record.Position) error {
	if s.deaf {
		<-ctx.Done()
	}
	return ctx.Err()
}

func (s *topics) Read(ctx context.Context, opts source.ReadOptions, deliver func(source.Batch) error) error {
	s.mu.Lock()
	s.reads++
	listed := s.streams
	s.mu.Unlock()
	for next := 0; ; {
		s.mu.Lock()
		unread := s.sent[next:]
		changed := s.changed
		once := s.once
		same := slices.Equal(listed, s.streams)
		s.mu.Unlock()
		if !same {
			return source.ErrStreamsChanged
		}
		next += len(unread)
		for _, batch := range batchesOf(unread, opts.From) {
			if err := retry.Sleep(ctx, s.pace); err != nil {
				return err
			}
			if err := deliver(batch); err != nil {
				return err
			}
		}
		if once {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func batchesOf(messages []sentMessage, from map[source.Stream]record.Position) (batches []source.Batch) {
	for _, m := range messages {
		if position, wanted := from[m.stream]; !wanted || position.Passed(m.Partition, m.Offset) {
			continue
		}
		if n := len(batches); n == 0 || batches[n-1].Stream != m.stream || len(batches[n-1].Messages) == 7 {
			batches = append(batches, source.Batch{Stream: m.stream})
		}
		last := &batches[len(batches)-1]
		m.Value = bytes.Clone(m.Value)
		last.Messages = append(last.Messages, m.Message)
	}
	return batches
}

// live is a lake that a pipeline with the default settings feeds, on synctest's clock.
type live struct {
	*lake
	*topics
	// rule is what the pipeline's storage calls go through. The test's own do not.
	rule     atomic.Pointer[faulty.Rule]
	run      *liveRun
	observer pipeline.Observer
	connect  pipeline.Connector

	logMu sync.Mutex
	log   bytes.Buffer
}

type liveRun struct {
	stop, ended chan struct{}
	kill        context.CancelFunc
	result      *ingest.Result
	err         error
}

func simulate(t *testing.T, test func(*live)) {
	bubble.Test(t, func(t *testing.T) {
		l := &live{lake: newLake(t)}
		l.topics = &topics{partitions: 3, streams: []source.Stream{canal}, ends: map[source.Stream]record.Position{}, changed: make(chan struct{})}
		l.warehouse = storage.At(otherHost{l.store}, "lake")
		l.opts.Buckets = 0
		l.opts.Logger = slog.New(slog.NewTextHandler(logWriter{l}, nil))
		l.heal()
		defer func() {
			if l.run != nil {
				l.crash()
			}
			if t.Failed() {
				lines := slices.DeleteFunc(strings.Split(l.logged(), "\n"), func(line string) bool { return strings.Contains(line, "waiting for storage") })
				t.Log(strings.Join(lines[max(len(lines)-30, 0):], "\n"))
			}
		}()
		test(l)
	})
}

type logWriter struct{ *live }

func (w logWriter) Write(line []byte) (int, error) {
	w.logMu.Lock()
	defer w.logMu.Unlock()
	return w.log.Write(line)
}

func (l *live) logged() string {
	l.logMu.Lock()
	defer l.logMu.Unlock()
	return l.log.String()
}

func (l *live) send(messages ...string) { l.sendTo(canal, 0, messages...) }

func (l *live) interfere(rule faulty.Rule) { l.rule.Store(&rule) }

func (l *live) heal() { l.interfere(func(_ faulty.Call, do func() error) error { return do() }) }

// delay has the chosen calls take that long. Like a hung mount, it ignores their contexts.
func (l *live) delay(by time.Duration, chosen func(faulty.Call) bool) {
	l.interfere(func(call faulty.Call, do func() error) error {
		if chosen(call) {
			l.sleep(by)
		}
		return do()
	})
}

func (l *live) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-l.Context().Done():
	}
}

func (l *live) deny(chosen func(faulty.Call) bool) {
	l.interfere(func(call faulty.Call, do func() error) error {
		if chosen(call) {
			return &fs.PathError{Op: call.Method, Path: call.Name, Err: fs.ErrPermission}
		}
		return do()
	})
}

func callsTo(part string) func(faulty.Call) bool {
	return func(call faulty.Call) bool { return strings.Contains(call.Name, part) }
}

func writesTo(part, suffix string) func(faulty.Call) bool {
	return func(call faulty.Call) bool {
		return call.Changes() && strings.Contains(call.Name, part) && strings.HasSuffix(call.Name, suffix)
	}
}

func (l *live) start() {
	ctx, kill := context.WithCancel(l.Context())
	run := &liveRun{stop: make(chan struct{}), ended: make(chan struct{}), kill: kill}
	l.run = run
	if l.observer != nil {
		ctx = pipeline.WithObserver(ctx, l.observer)
	}
	if l.connect != nil {
		ctx = pipeline.WithConnector(ctx, l.connect)
	}
	opts := l.opts
	opts.Stop = run.stop
	warehouse := l.through(func(call faulty.Call, do func() error) error {
		if ctx.Err() != nil {
			return faulty.ErrInjected
		}
		return (*l.rule.Load())(call, func() error {
			if ctx.Err() != nil {
				return faulty.ErrInjected
			}
			return do()
		})
	})
	go func() {
		defer close(run.ended)
		run.result, run.err = ingest.Run(ctx, l.topics, warehouse, opts)
	}()
}

// crash ends the pipeline, with no further call to storage.
func (l *live) crash() {
	l.run.kill()
	<-l.run.ended
	l.run = nil
}

func (l *live) awaitEnd() (*ingest.Result, error) {
	l.Helper()
	run := l.run
	select {
	case <-run.ended:
	case <-time.After(time.Hour):
		l.Fatal("the run does not end")
	}
	l.crash()
	return run.result, run.err
}

func (l *live) tryStop() (*ingest.Result, error) {
	l.Helper()
	l.wantRunning()
	close(l.run.stop)
	return l.awaitEnd()
}

func (l *live) stop() *ingest.Result {
	l.Helper()
	result, err := l.tryStop()
	if err != nil {
		l.Fatal(err)
	}
	return result
}

// tryOnce runs to the last message.
func (l *live) tryOnce() (*ingest.Result, error) {
	l.Helper()
	l.change(func() { l.once = true })
	defer l.change(func() { l.once = false })
	l.start()
	return l.awaitEnd()
}

func (l *live) runOnce(messages ...string) *ingest.Result {
	l.Helper()
	l.send(messages...)
	result, err := l.tryOnce()
	if err != nil {
		l.Fatal(err)
	}
	return result
}

func (l *live) wantRunning() {
	l.Helper()
	select {
	case <-l.run.ended:
		l.Fatalf("the run has ended by itself: %v", l.run.err)
	default:
	}
}

// within fails unless something comes true in that time.
func (l *live) within(limit time.Duration, what string, done func() bool) {
	l.Helper()
	const looks = 10
	for range looks {
		time.Sleep(limit / looks)
		synctest.Wait()
		l.wantRunning()
		if done() {
			return
		}
	}
	l.Fatalf("not within %s: %s", limit, what)
}

func (l *live) wantCount(limit time.Duration, table string, rows int) {
	l.Helper()
	l.within(limit, fmt.Sprintf("%d rows in %s", rows, table), func() bool { return len(l.rows(table)) == rows })
}

func (l *live) operator(table string) *pipeline.Operator {
	return ingest.Operate(l.warehouse, "shop.db/"+table, change.Name{Database: "shop", Table: table}, l.opts)
}

// markSizes returns the bytes of each stored mark.
func (l *live) markSizes() (sizes []int) {
	for name, content := range l.files() {
		if strings.Contains(name, "/marks/") {
			sizes = append(sizes, len(content))
		}
	}
	return sizes
}

// padded returns a message that takes a tenth of a queue in the least memory.
func padded(message string) string {
	return `{"padding":"` + strings.Repeat("x", 100<<10) + `",` + message[1:]
}

func inserts(table form, from, to int) (messages []string) {
	for id := from; id < to; id++ {
		messages = append(messages, table.insert(id, "a"))
	}
	return messages
}

const (
	leastMemory = 16 << 20
	// anInterval is the default one, and a moment for the commit.
	anInterval = ingest.DefaultCommitInterval + time.Second
	freshness  = 10 * time.Minute
)

// visits has no key, so a change that is applied twice shows.
var visits = tableOf("visits", "id int", "name varchar(9)")

func (l *live) says(part string) bool { return strings.Contains(l.logged(), part) }
