package pipeline

import (
	"github.com/weir/weir/source"
)

// A table's commit holds whole transactions, where the source tells of them. The loop does not leave a
// batch in the middle of one, so most never show. One that spans batches, or waits in a queue, has its
// tables passed over by each cut until it ends, unless it outgrows a micro-batch by itself.

// openTransaction is the one of which a table has had a part.
type openTransaction struct {
	id    int64 // 0 for none
	bytes int64
	// outgrown means that it may be committed in parts.
	outgrown bool
}

// note takes a message that has added bytes to the table's buffer.
func (o *openTransaction) note(m *source.Message, bytes int64) {
	switch {
	case !m.Continues:
		*o = openTransaction{}
	case o.id != m.Transaction:
		*o = openTransaction{id: m.Transaction, bytes: bytes}
	default:
		o.bytes += bytes
	}
}

// pass notes that the loop has dealt with a message of a read. The end of a transaction lets the tables commit that waited for it.
func (p *pipeline) pass(r *read, m *source.Message) {
	if m.Continues {
		r.transaction = m.Transaction
		return
	}
	r.transaction = 0
	if len(p.deferred) > 0 {
		for _, f := range p.deferred {
			p.wake(f)
		}
		p.deferred = nil
	}
}

// midTransaction reports whether a table's buffer ends in a part of a transaction, whose rest may be for it too.
func (p *pipeline) midTransaction(f *feed) bool {
	id := f.transaction.id
	switch {
	case id == 0 || f.transaction.outgrown || !f.table.Dirty():
		return false
	case len(f.queue) > 0:
		return f.queue[0].message.Transaction == id && f.table.Status.Running()
	}
	for _, pr := range f.progress {
		if r := pr.catchUp; r != nil && r.transaction == id || !pr.behind && p.main != nil && p.main.transaction == id {
			return true
		}
	}
	return false
}

// carryTransactions has the open transactions count against the micro-batch that begins to fill.
func (p *pipeline) carryTransactions() {
	var open []*feed
	var bytes int64
	for f := range p.allFeeds() {
		if p.midTransaction(f) {
			open = append(open, f)
			bytes += f.transaction.bytes
		}
	}
	if bytes < p.opts.BatchBytes() {
		p.filling.bytes += bytes
		return
	}
	for _, f := range open {
		f.transaction.outgrown = true
		f.table.Logger().Info("a transaction outgrows the memory budget, and is committed in parts")
	}
}

// dropOpenTransactions precedes the end of a read. What a table holds of a transaction that will not go on is read again later.
func (p *pipeline) dropOpenTransactions(r *read) {
	if r.transaction == 0 {
		return
	}
	for f := range p.allFeeds() {
		queued := len(f.queue) > 0 && f.queue[len(f.queue)-1].message.Transaction == r.transaction
		if queued || f.transaction.id == r.transaction && p.midTransaction(f) {
			f.broken = true
			f.transaction = openTransaction{}
			p.wake(f)
		}
	}
}
