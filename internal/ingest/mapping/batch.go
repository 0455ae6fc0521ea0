package mapping

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/weir/weir/change"
	"github.com/weir/weir/decode"
	"github.com/weir/weir/internal/mysql/types"
	"github.com/weir/weir/internal/warehouse"
	"github.com/weir/weir/source"
)

// Mapper turns messages into encoded changes. Many run at once, ahead of the one goroutine that
// applies messages in order, so each works from the schema that a table had a moment ago. If that
// has changed by the message's turn, it is mapped again.
type Mapper struct {
	Encoder
	// Inspect, if set, gives each event its debts. The route is nil if the event names no table.
	Inspect func(*change.Event, *Route) []warehouse.Debt
	router  *Router
	decoder decode.Decoder
	events  []change.Event
	recent  map[change.Name]*recentRoute
	latest  *recentRoute
	stream  source.Stream // of the batch
	// asked is the schema from which the decoder took the latest message's types, if it did.
	asked *Schema
}

type recentRoute struct {
	*Route
	mapping *Mapping
	zone    zoneWatch
	answer  answer
}

// Batch is a source's batch, with what its messages come to.
type Batch struct {
	source.Batch
	Changes
	// Events are in order. An empty message has none, and one that cannot be decoded has one.
	Events []Event
}

// Event is what one [change.Event] comes to.
type Event struct {
	Route     *Route           // nil if it names no table
	Mapping   *Mapping         // nil unless it holds rows of a table that is included
	Statement *Statement       // nil unless it is a statement that may matter
	Err       error            // why it cannot be applied
	LeftOut   []string         // as in its [change.Event]
	Debts     []warehouse.Debt // the rows that it leaves in doubt
	Stamp     change.Stamp
	// Fingerprint is the same when the event is sent again.
	Fingerprint uint32
	Op          change.Op
	Doubts      change.Doubts
	OwnKeys     bool
	// Unchecked means that it has a TIMESTAMP of a day for which the zone has yet to be held against MySQL.
	Unchecked bool
	// Message is its place in the batch, and Rows the number that it was sent with.
	Message, Rows int32
	// Its changes are those of the batch from First to End.
	First, End int32
}

// Target returns nil if the event names no table.
func (e *Event) Target() *Target {
	if e.Route == nil {
		return nil
	}
	return e.Route.Target
}

// NewMapper returns a mapper for one goroutine.
func NewMapper(router *Router) *Mapper {
	m := &Mapper{router: router, recent: map[change.Name]*recentRoute{}}
	m.renewDecoder()
	return m
}

func (m *Mapper) renewDecoder() {
	m.decoder = m.router.Config.NewDecoder()
	m.events = nil
	if asker, asks := m.decoder.(decode.Asker); asks {
		asker.Ask(m.known)
	}
}

// Empty reports whether a message only moves the position.
func Empty(m *source.Message) bool {
	return m.Err == nil && (len(m.Value) == 0 || m.Value[0] <= ' ' && len(bytes.TrimSpace(m.Value)) == 0)
}

// MapOne is Map for a single message.
func (m *Mapper) MapOne(stream source.Stream, message source.Message) *Batch {
	return m.Map(source.Batch{Stream: stream, Messages: []source.Message{message}})
}

// Map returns a batch that borrows nothing from the mapper.
func (m *Mapper) Map(batch source.Batch) *Batch {
	m.Reset()
	m.stream = batch.Stream
	out := &Batch{Batch: batch, Events: make([]Event, 0, len(batch.Messages))}
	for i := range batch.Messages {
		if Empty(&batch.Messages[i]) {
			continue
		}
		var unreadable error
		m.asked = nil
		m.events, unreadable = m.decoder.Decode(&batch.Messages[i], m.events[:0])
		if unreadable != nil {
			unreadable = asStop(unreadable)
		}
		for n := range m.events {
			sent := &m.events[n]
			out.Events = append(out.Events, Event{})
			event := &out.Events[len(out.Events)-1] // filled in place, since copying one shows in the profile
			event.Stamp = sent.Stamp
			event.Fingerprint = sent.Fingerprint
			event.Op = sent.Op
			event.Message = int32(i)
			event.Rows = int32(len(sent.Rows))
			event.First = int32(m.Len())
			m.OwnKeys = false
			event.Err = cmp.Or(unreadable, m.mapEvent(sent, event))
			if event.Err != nil {
				m.truncate(int(event.First))
			}
			if m.Inspect != nil && unreadable == nil {
				event.Debts = m.Inspect(sent, event.Route)
			}
			event.End = int32(m.Len())
			event.OwnKeys = m.OwnKeys
		}
	}
	if m.Bytes() > 8<<20 { // one huge message must not keep its memory for good
		out.Changes = m.Changes
		m.Encoder = Encoder{Observe: m.Observe, StandIns: m.StandIns}
		m.renewDecoder()
	} else {
		out.Changes = m.clone()
	}
	return out
}

func (m *Mapper) mapEvent(sent *change.Event, out *Event) error {
	if sent.Op == change.DDL || sent.Op == change.Truncate || sent.Op == change.Rollback || sent.Op == change.Unknown {
		out.Statement = ReadStatement(sent)
	}
	if !sent.Table.Whole() || sent.Op == change.DDL {
		return nil
	}
	if m.latest == nil || m.latest.Name != sent.Table {
		found, err := m.find(sent.Table)
		if err != nil {
			return err
		}
		m.latest = found
	}
	recent := m.latest
	out.Route = recent.Route
	if !sent.Op.HasRows() || recent.Target.Excluded {
		return nil
	}
	if base := m.baseOf(recent.Target); recent.mapping == nil || recent.mapping.Sent != sent.Schema || recent.mapping.Base != base || recent.zone.outdated() {
		recent.zone = watchZone(recent.Route)
		recent.mapping = newMapping(sent.Schema, base, recent.Route, m.router.Config, true)
	}
	out.Mapping = recent.mapping
	out.Unchecked = recent.zone.unchecked(m.stream, out.Mapping, sent)
	out.LeftOut = sent.LeftOut
	out.Doubts = sent.Doubts
	return m.EncodeAll(out.Mapping, sent)
}

// EncodeAll adds the changes of all an event's rows.
func (e *Encoder) EncodeAll(p *Mapping, sent *change.Event) error {
	if p.Err != nil {
		return p.Err
	}
	if err := p.checkNotHex(sent.Rows); err != nil {
		return err
	}
	if err := p.checkPartial(sent); err != nil {
		return err
	}
	for i := range sent.Rows {
		err := e.Encode(p, sent.Op, &sent.Rows[i])
		switch {
		case err == nil:
		case errors.Is(err, types.ErrNoZone):
			p.suggestZone(err, sent)
			return err
		case len(sent.Rows) > 1:
			return fmt.Errorf("row %d of %d: %w", i+1, len(sent.Rows), err)
		default:
			return err
		}
	}
	return nil
}

func (m *Mapper) find(name change.Name) (*recentRoute, error) {
	if recent := m.recent[name]; recent != nil {
		return recent, nil
	}
	route, err := m.router.Route(name)
	if err != nil {
		return nil, err
	}
	recent := &recentRoute{Route: route}
	m.recent[name] = recent
	return recent, nil
}
