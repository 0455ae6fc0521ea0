package kafka

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/internal/retry"
	"github.com/weir/weir/record"
	"github.com/weir/weir/source"
)

const (
	pollWait          = 100 * time.Millisecond
	maxPartitionBytes = 8 << 20
)

// reader is one call of Read. It works in rounds: it fetches for every partition that has nothing waiting, confirms that
// the answers came from the same topics as before, and delivers what the mergers release. A topic that fails sits out
// some rounds while the others go on.
type reader struct {
	*Source
	bufferBytes int
	topics      map[string]*topicReader
	awaited     []string // topics that were given up for lack of a leader before this read
	expansion   float64  // plain bytes for each byte on the wire, lately
	quota       quota
	refreshed   time.Time
	// When the log last told of a quota.
	throttleLogged time.Time

	// related means that the topics know which they wait for, but for those that are unsure. See order.go.
	related, aligned bool
	unsure           []*topicReader
	connectors       []string // whose DDL topics have yet to be looked for
}

// Read implements [source.Source]. Each call has its own connections, so one that waits or is cancelled delays no other.
func (s *Source) Read(ctx context.Context, opts source.ReadOptions, deliver func(source.Batch) error) error {
	own, err := s.reconnect()
	if err != nil {
		return err
	}
	defer own.Close()
	own.config.Once = own.config.Once || opts.Once
	r := own.newReader(opts)
	for len(r.topics) > 0 {
		if err := r.retry(ctx, "deliver records", r.fill); err != nil {
			return err
		}
		if err := r.deliverAll(deliver); err != nil {
			return err
		}
		for name, t := range r.topics {
			if t.ending != nil {
				return t.ending
			}
			if t.finished() {
				delete(r.topics, name)
			}
		}
	}
	return nil
}

// deliverAll goes round the topics for as long as one's messages may let another's go.
func (r *reader) deliverAll(deliver func(source.Batch) error) error {
	for again := true; again; {
		again = false
		for name, t := range r.topics {
			for messages := t.release(); len(messages) > 0; messages = t.release() {
				again = again || len(t.waitsFor) > 0
				if err := deliver(source.Batch{Stream: source.TopicStream(name), Messages: messages}); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (s *Source) newReader(opts source.ReadOptions) *reader {
	r := &reader{Source: s, bufferBytes: opts.BufferBytes, topics: map[string]*topicReader{}, expansion: 16, quota: quota{firstAnswerBytes}}
	shared := &decoder{stamp: opts.Stamp, split: opts.Split}
	for stream, from := range opts.From {
		name, _ := stream.Topic()
		r.topics[name] = &topicReader{name: name, merger: merger{fetched: from.Clone(), delay: s.config.MergeDelay, decoder: shared}}
		r.topics[name].lists = s.config.TopicPattern != nil && !s.config.Once
	}
	r.awaited = s.states.matching(func(state topicState) bool {
		outage := state.outage
		return outage != nil && !outage.missing && outage.overdue(s.config.Timeout) && s.reads(outage.topic) && r.topics[outage.topic] == nil
	})
	return r
}

// fill is one round's fetching. It returns an error that concerns all topics, or that waiting cannot cure.
func (r *reader) fill(ctx context.Context) error {
	if err := r.refresh(ctx); err != nil {
		return err
	}
	if r.config.Once && !r.aligned {
		if err := r.alignEnds(ctx); err != nil {
			return err
		}
		r.aligned = true
	}
	if err := r.fetch(ctx); err != nil {
		return err
	}
	if err := r.relate(ctx); err != nil {
		return err
	}
	return r.listForStatements(ctx)
}

func (r *reader) fetch(ctx context.Context) error {
	fetches, limits := r.plan()
	if len(fetches) == 0 {
		return retry.Sleep(ctx, firstPause/2) // all topics sit out
	}
	asked := time.Now()
	r.fetchAll(ctx, fetches, limits)
	r.logThrottle(r.quota.adapt(fetches))
	r.measureExpansion(fetches)

	byTopic := map[*topicReader][]*fetch{}
	for _, f := range fetches {
		t := r.topics[f.topic.name]
		byTopic[t] = append(byTopic[t], f)
	}
	for _, t := range slices.Collect(maps.Keys(byTopic)) {
		if err := r.confirm(ctx, t, byTopic[t]); err != nil {
			delete(byTopic, t)
			if err := r.setAside(ctx, t, err); err != nil {
				return err
			}
		}
	}
	answered := time.Now()
	for t, own := range byTopic {
		if err := r.accept(ctx, t, own, asked, answered); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) measureExpansion(fetches []*fetch) {
	var wire, plain int
	for _, f := range fetches {
		wire += f.wireBytes
		plain += f.plainBytes
	}
	if wire > 0 {
		r.expansion = max(float64(plain)/float64(wire), r.expansion/2, 1)
	}
}

func (r *reader) logThrottle(throttle time.Duration) {
	const every = 5 * time.Minute
	if throttle > 0 && time.Since(r.throttleLogged) > every {
		r.throttleLogged = time.Now()
		r.config.Logger.Warn("Kafka throttles reading; to read faster, raise consumer_byte_rate for this user or the client id weir", "throttle", throttle)
	}
}

// plan asks for each partition that has nothing waiting, unless its topic sits out.
func (r *reader) plan() (fetches []*fetch, limits fetchLimits) {
	var hungry []*partition
	busy := 0
	for _, t := range r.topics {
		for _, p := range t.partitions {
			if p.behind() || len(p.queue) > 0 {
				busy++
			}
			if !t.sitsOut && len(p.queue) == 0 && p.next < p.end {
				hungry = append(hungry, p)
			}
		}
	}
	// Only the first partition is sure to get a batch above the limit, or one from tiered storage, so the longest unfed goes first.
	slices.SortFunc(hungry, func(a, b *partition) int { return a.fed.Compare(b.fed) })
	limits.idleWait = pollWait
	for _, p := range hungry {
		fetches = append(fetches, &fetch{
			topic: p.merger.topic, partition: p.number, offset: p.next, exists: p.behind(),
			decoder: p.merger.decoder, stamped: busy > 1 && len(p.merger.partitions) > 1,
		})
		if p.behind() {
			limits.idleWait = 0 // a broker with nothing new must not hold up one with a backlog
		}
	}
	limits.totalBytes = max(int(float64(r.bufferBytes)/r.expansion), 64<<10)
	limits.partitionBytes = min(max(limits.totalBytes/max(busy, 1), 16<<10), maxPartitionBytes)
	limits.answerBytes = r.quota.answerBytes
	return fetches, limits
}

// accept queues the answers for a topic. Records that a broker keeps back count against the timeout, like an error.
func (r *reader) accept(ctx context.Context, t *topicReader, fetches []*fetch, asked, answered time.Time) error {
	t.confirmed = answered
	var unserved *fetch
	progress := false
	for _, f := range fetches {
		p := t.partitions[f.partition]
		p.accept(f, asked, answered)
		if f.next > f.offset {
			progress = true
		} else if !f.answered || p.behind() {
			unserved = cmp.Or(unserved, f)
		}
		if f.compacted && !t.compactionLogged {
			t.compactionLogged = true
			r.config.Logger.Warn("Kafka has compacted away messages that were not read yet; unless each had its row's key, changes are lost",
				"topic", t.name, "partition", f.partition, "from_offset", f.offset)
		}
	}
	switch {
	case progress || unserved == nil:
		r.recovered(t)
		return nil
	case unserved.crowdedOut:
		return nil
	case unserved.throttle == 0: // the client itself waits out a throttle
		t.sitOut()
	}
	return r.countFailure(ctx, t, unserved.withheld())
}

// accept queues the answer to a fetch that was sent at asked.
func (p *partition) accept(f *fetch, asked, answered time.Time) {
	if !f.answered {
		return
	}
	if f.next > p.next {
		p.fed = answered
		p.cutHeader = f.cutHeader // only an answer with records has been witnessed
	}
	p.next = f.next
	p.queue = f.messages
	p.stamps = f.stamps
	p.existed = answered
	if past := slices.IndexFunc(p.queue, func(m source.Message) bool { return m.Offset >= p.end }); past >= 0 {
		p.queue = p.queue[:past]
		p.stamps = p.stamps[:min(past, len(p.stamps))]
	}
	if n := len(p.queue); n > 0 {
		last := p.queue[n-1]
		p.merger.fetched.Partitions[p.number] = record.Cursor{Next: last.Offset + 1, Fingerprint: last.Fingerprint}
	}
	if p.next <= p.horizon {
		p.existed = p.horizonSeen
	} else {
		p.horizon = f.committedEnd
		p.horizonSeen = answered
	}
	p.committedEnd = f.committedEnd
	if !p.behind() {
		p.atEnd = asked
	}
}
