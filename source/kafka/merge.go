package kafka

import (
	"math"
	"slices"
	"time"

	"github.com/weir/weir/change"
	"github.com/weir/weir/record"
	"github.com/weir/weir/source"
)

const (
	batchBytes    = 512 << 10
	batchMessages = 1024
)

// merger puts one topic's partitions into the order in which Canal most likely sent them: by ts and
// id, then es, or by their places in the binlog where they have those, each partition keeping its own order.
//
// A message may go once every other partition has a later one waiting, or was seen at its end a
// full delay after that message was known to exist. A backlog is thus never slowed by an idle partition.
type merger struct {
	topic      *topic
	partitions []*partition
	fetched    record.Position // past the last message queued
	delay      time.Duration
	decoder    *decoder
	lastBatch  int // its length, which the next is likely to have too
	ordering
}

type partition struct {
	merger       *merger
	number       int32
	next         int64 // the offset to fetch
	end          int64 // the offset to stop before
	committedEnd int64
	fed          time.Time // when next last moved
	atEnd        time.Time // when it was last seen to hold nothing more
	cutHeader    string    // of the batch at next, if an answer has shown it

	queue   []source.Message
	stamps  []change.Stamp // of queue, or none until they are needed
	existed time.Time      // by when all of queue was in Kafka

	horizon     int64 // every record before this offset was in Kafka by horizonSeen
	horizonSeen time.Time
}

func (p *partition) behind() bool { return p.next < min(p.committedEnd, p.end) }

// follow takes up a new description of the topic. Ends are needed if it has new partitions, which stop there if once is set.
func (m *merger) follow(t *topic, ends []int64, once bool) {
	m.topic = t
	if m.fetched.ID == "" {
		m.fetched.ID = t.idText()
	}
	for number := int32(len(m.partitions)); int(number) < len(t.leaders); number++ {
		p := &partition{merger: m, number: number, next: m.fetched.Partitions[number].Next, end: math.MaxInt64, committedEnd: ends[number]}
		if once {
			p.end = ends[number]
		}
		m.partitions = append(m.partitions, p)
	}
}

func (m *merger) finished() bool {
	if m.topic == nil {
		return false
	}
	for _, p := range m.partitions {
		if len(p.queue) > 0 || p.next < p.end {
			return false
		}
	}
	return true
}

// release returns the next batch of messages that may go.
func (m *merger) release() []source.Message {
	var batch []source.Message
	for size := 0; size < batchBytes && len(batch) < batchMessages; {
		p, alone := m.first()
		if p == nil {
			break
		}
		may, all := m.mayGo(p)
		if !may {
			break
		}
		alone = alone && all
		n := 1
		size += len(p.queue[0].Value)
		for ; alone && n < len(p.queue) && size < batchBytes && n < batchMessages; n++ {
			size += len(p.queue[n].Value)
		}
		if batch == nil {
			batch = p.queue[:n:n]
		} else {
			batch = append(slices.Grow(batch, max(m.lastBatch-len(batch), 0)), p.queue[:n]...)
		}
		p.queue = p.queue[n:]
		p.stamps = p.stamps[min(n, len(p.stamps)):]
		if len(p.queue) == 0 {
			p.queue = nil
			p.stamps = nil
		}
	}
	if batch != nil {
		m.lastBatch = len(batch)
	}
	return batch
}

// first returns the partition whose head may go next, if there is one, and whether no other has any waiting.
func (m *merger) first() (first *partition, alone bool) {
	var quietSince time.Time
	waiting := 0
	quiet := false
	for _, p := range m.partitions {
		switch {
		case len(p.queue) > 0:
			waiting++
			if first == nil || p.before(first) {
				first = p
			}
		case p.next >= p.end:
		case p.behind():
			return nil, false
		case !quiet || p.atEnd.Before(quietSince):
			quiet = true
			quietSince = p.atEnd
		}
	}
	if first == nil || quiet && quietSince.Sub(first.existed) < m.delay {
		return nil, false
	}
	return first, waiting == 1
}

func (p *partition) before(q *partition) bool {
	a := p.headStamp()
	b := q.headStamp()
	switch {
	case a.Log != 0 || b.Log != 0:
		return a.SentBefore(*b)
	case a.TS != b.TS:
		return a.TS < b.TS
	case a.ID != b.ID:
		return a.ID < b.ID
	}
	return a.ES < b.ES
}

func (p *partition) headStamp() *change.Stamp {
	if len(p.stamps) == 0 {
		p.stampQueue()
	}
	return &p.stamps[0]
}

func (p *partition) stampQueue() { p.stamps = p.merger.decoder.appendStamps(nil, p.queue) }
