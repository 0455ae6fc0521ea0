// Package merge merges a file slice's logs over its base file, in bounded memory.
//
// It first decides, from keys and ordering values alone, which base rows and which log records are
// in the result, and keeps one bit for each. Keys are held as 128-bit hashes with a random seed. If
// they outgrow the budget, each pass over the slice decides one range of hashes. A last pass then
// streams the chosen rows.
package merge

import (
	"context"

	"github.com/weir/weir/hudi/logfile"
	"github.com/weir/weir/hudi/tableconfig"
	"github.com/weir/weir/record"
)

// Source is a file slice. Each call must give the same rows in the same order.
type Source interface {
	// Base visits the base file's rows.
	Base(ctx context.Context, columns record.Schema, visit func(record.Row) error) error
	// Logs visits the committed log records and, unless deleted is nil, the deletes among them.
	Logs(ctx context.Context, columns record.Schema, visit func(record.Row) error, deleted func(logfile.Delete) error) error
}

// Merger merges the slices of one table, one at a time.
type Merger struct {
	rules    rules
	identity *identity
	keys     *keyTable
}

// New returns a merger that holds about memoryBytes of keys. It refuses, as unsupported, a table
// that merges by rules of its own.
func New(config tableconfig.Config, schema record.Schema, memoryBytes int) (*Merger, error) {
	rules, err := rulesOf(config)
	if err != nil {
		return nil, err
	}
	identity, err := newIdentity(config, schema, rules.orderLogs)
	if err != nil {
		return nil, err
	}
	return &Merger{rules, identity, newKeyTable(memoryBytes, !identity.ranksAreNumbers())}, nil
}

// Merge visits the base rows that survive, and then the log records that do.
func (m *Merger) Merge(ctx context.Context, source Source, columns record.Schema, visit func(record.Row) error) error {
	outcome, err := m.Decide(ctx, source)
	if err != nil {
		return err
	}
	if err := source.Base(ctx, columns, filter(outcome.droppedBase, false, visit)); err != nil {
		return err
	}
	return outcome.Logs(ctx, source, columns, visit)
}

// Outcome says which rows of a slice are in the result. Places count from 0, in the source's order.
type Outcome struct{ droppedBase, keptLogs bitset }

// KeepsBase reports whether the base row at a place survives.
func (o *Outcome) KeepsBase(place int64) bool { return !o.droppedBase.has(place) }

// KeepsLog reports whether the log record at a place survives.
func (o *Outcome) KeepsLog(place int64) bool { return o.keptLogs.has(place) }

// Logs visits the log records that survive.
func (o *Outcome) Logs(ctx context.Context, source Source, columns record.Schema, visit func(record.Row) error) error {
	return source.Logs(ctx, columns, filter(o.keptLogs, true, visit), nil)
}

// Decide reads keys and ordering values alone.
func (m *Merger) Decide(ctx context.Context, source Source) (*Outcome, error) {
	outcome := new(Outcome)
	for m.keys.firstRange(); ; {
		if err := m.foldLogs(ctx, source); err != nil {
			return nil, err
		}
		if err := m.faceBase(ctx, source, &outcome.droppedBase); err != nil {
			return nil, err
		}
		for i := range m.keys.slots {
			if slot := &m.keys.slots[i]; slot.flags&(used|deleted|lostToBase) == used {
				outcome.keptLogs.set(slot.place())
			}
		}
		if !m.keys.nextRange() {
			m.keys.allocate(0) // the pass that follows has other uses for the memory
			return outcome, nil
		}
	}
}

// foldLogs leaves, for each key in the current range, the log record or delete that wins.
func (m *Merger) foldLogs(ctx context.Context, source Source) error {
	place := int64(-1)
	return source.Logs(ctx, m.identity.columns, func(row record.Row) error {
		place++
		key, err := m.identity.key(row)
		if err != nil {
			return err
		}
		if at := m.keys.claim(key); at >= 0 {
			next := change{rank: m.identity.rank(row)}
			if m.identity.marksDeleted(row) {
				next.flags = deleted
			}
			m.offer(at, next, place)
		}
		return nil
	}, func(del logfile.Delete) error {
		if at := m.keys.claim(del.Key); at >= 0 {
			next := change{flags: deleted | keyOnly}
			var ranked bool
			next.rank, ranked = m.identity.rankOfDelete(del.Ordering)
			if !ranked || !m.rules.compares(del.Ordering) {
				next.flags |= unranked
			}
			m.offer(at, next, 0)
		}
		return nil
	})
}

func (m *Merger) offer(at int, next change, place int64) {
	if held := m.keys.change(at); held.flags&used == 0 || m.rules.replacesInLog(next, held) {
		m.keys.store(at, next, place)
	}
}

// faceBase sets each key's winner against its base row. If the base file has a key twice, as it may
// after an insert, only the first row is merged.
func (m *Merger) faceBase(ctx context.Context, source Source, dropped *bitset) error {
	place := int64(-1)
	return source.Base(ctx, m.identity.baseColumns(), func(row record.Row) error {
		place++
		key, err := m.identity.key(row)
		if err != nil {
			return err
		}
		at := m.keys.find(key)
		if at < 0 || m.keys.slots[at].flags&metBase != 0 {
			return nil
		}
		m.keys.slots[at].flags |= metBase
		if m.rules.replacesBase(m.keys.change(at), m.identity.rank(row)) {
			dropped.set(place)
		} else {
			m.keys.slots[at].flags |= lostToBase
		}
		return nil
	})
}

// filter passes on the rows whose bits are as wanted.
func filter(bits bitset, want bool, visit func(record.Row) error) func(record.Row) error {
	place := int64(-1)
	return func(row record.Row) error {
		place++
		if bits.has(place) != want {
			return nil
		}
		return visit(row)
	}
}

type bitset []uint64

func (b *bitset) set(place int64) {
	for int64(len(*b)) <= place/64 {
		*b = append(*b, 0)
	}
	(*b)[place/64] |= 1 << (place % 64)
}

func (b bitset) has(place int64) bool {
	return place/64 < int64(len(b)) && b[place/64]&(1<<(place%64)) != 0
}
