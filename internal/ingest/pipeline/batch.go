package pipeline

import (
	"cmp"
	"time"

	"github.com/weir/weir/internal/ingest/mapping"
	"github.com/weir/weir/internal/ingest/table"
	"github.com/weir/weir/internal/warehouse"
	"github.com/weir/weir/internal/warehouse/tablestate"
	"github.com/weir/weir/record"
)

const acknowledgeTimeout = 5 * time.Second

// batchState is what the loop knows of micro-batches.
type batchState struct {
	filling microBatch
	// unwritten counts the micro-batches that are cut, and have commits or dead letters under way.
	unwritten int
	// cutAt is when the latest was cut.
	cutAt time.Time
	// filledAt is when one was last cut because it had filled its memory, which shows a backlog.
	filledAt time.Time
	// borrowed is what a wide micro-batch holds of the next one's memory, until its last commit has ended.
	borrowed int64
	// uncut means that a position has moved since then, and unmarked that the marks do not tell of that cut yet.
	uncut, unmarked bool
	// storingMarks means that the marks are being stored, since markedAt.
	storingMarks bool
	markedAt     time.Time
	// pinned counts the streams whose first mark is stored. The main read waits for that.
	pinned int
	// acknowledged means that the source has taken the last positions, and unacknowledged that it would not.
	acknowledged, unacknowledged bool

	letters       []*warehouse.DeadLetter
	obsolete      []string // dead letters to remove
	lettersStored *promise
	// halted means that a message has ended the run, and that no position may pass it.
	halted bool
	// mayHalt means that such a message may be in a queue.
	mayHalt bool

	queuedBytes      int64
	starved, waiters []*feed
	// deferred holds the tables that a cut has passed over, until their transaction ends.
	deferred []*feed
	// busy counts the work that the run does not end without.
	busy int
	// blockedSince is when memory last kept the loop from applying, and progressAt when a table's work last ended.
	blockedSince, progressAt time.Time
}

// microBatch is what has been applied between two cuts.
type microBatch struct {
	bytes, changes int64
	tables         int
	// pending counts what it waits for, once it is cut. Commits also counts those of tables that were left behind.
	pending, commits int
	borrowed         int64
}

// wideTables is the number of tables from which a micro-batch's files cost more than its rows.
const wideTables = 64

// room is what the filling micro-batch may hold. A wide one takes the next one's share too, which halves
// the commits of a backlog. The next then fills only once it is written.
func (p *pipeline) room() int64 {
	share := p.opts.BatchBytes()
	switch {
	case p.unwritten > 0:
		return share - p.borrowed
	case p.borrowed == 0 && p.filling.tables >= wideTables:
		return 2 * share
	}
	return share
}

func (p *pipeline) full() bool {
	return p.filling.bytes >= p.room() || p.opts.CommitRows > 0 && p.filling.changes >= int64(p.opts.CommitRows)
}

// cutBatch begins to commit every table that has changed. One that is at work commits when that ends.
func (p *pipeline) cutBatch() {
	batch := &microBatch{pending: 1, commits: 1}
	if excess := p.filling.bytes - p.opts.BatchBytes(); excess >= 0 {
		p.filledAt = time.Now()
		if p.filling.tables >= wideTables {
			batch.borrowed = excess
			p.borrowed += excess
		}
	}
	p.filling = microBatch{}
	p.unwritten++
	p.cutAt = time.Now()
	p.uncut = false
	p.unmarked = true
	p.carryTransactions()
	p.claimComplete()
	for _, st := range p.streams {
		st.mark.Position = st.cursor.Clone()
		st.mark.Floor = p.floor
		st.mark.Names = p.catalog.Names
		st.cut = st.mark
	}
	if letters := p.storeLetters(); !letters.kept() {
		batch.pending++
		p.await(letters.wait, func(error) { p.written(batch) })
	}
	for f := range p.allFeeds() {
		p.cutFeed(f, batch)
	}
	p.wakeStarved()
	p.released(batch)
	p.written(batch)
}

func (p *pipeline) wakeStarved() {
	for _, f := range p.starved {
		f.starved = false
		p.wake(f)
	}
	p.starved = nil
}

// released notes that a commit no longer holds a micro-batch's changes.
func (p *pipeline) released(batch *microBatch) {
	batch.commits--
	if batch.commits == 0 {
		p.borrowed -= batch.borrowed
	}
}

func (p *pipeline) cutFeed(f *feed, batch *microBatch) {
	f.listing = mapping.Listing{}
	if listing := p.catalog.Find(f.name()); listing != nil {
		f.listing = *listing
	}
	switch {
	case f.broken:
	case f.working:
		f.overdue = len(f.queue) > 0
	case f.committing:
		f.overdue = f.table.Dirty()
		if f.batch != nil { // or it has been left behind, and no longer counts
			p.filling.bytes += f.bufferedBytes
		}
	case p.midTransaction(f):
		f.overdue = true
		p.deferred = append(p.deferred, f)
	case f.table.Dirty():
		p.commit(f, batch)
	default:
		f.vouch()
	}
}

// vouch raises the safe position of a table that has nothing to commit.
func (f *feed) vouch() {
	var state *tablestate.State
	if f.restated && f.table.Loaded() && !f.table.Exists() {
		state = f.table.Snapshot()
		state.Positions = nil
	}
	f.restated = false
	for _, pr := range f.progress {
		cut := pr.stream.cut.Position
		if !pr.behind && pr.delivered.Partitions != nil && pr.stream.cursor.Reached(pr.delivered) {
			pr.delivered = record.Position{}
		}
		pr.state = cmp.Or(state, pr.state)
		if pr.pin == nil && pr.catchUp == nil && pr.delivered.Partitions == nil && cut.Reached(pr.stream.cursor) {
			pr.safe = cut // shared, which keeps thousands of idle tables cheap
		} else {
			pr.safe = pr.position()
		}
	}
}

// seal takes a table's buffered changes, with the position that they bring it to. It returns nil if there are none.
func (p *pipeline) seal(f *feed) *table.Commit {
	f.table.Advance(f.positions())
	p.raiseOrdering(f, 0)
	f.overdue = false
	f.bufferedBytes = 0
	f.writing = f.filling
	f.filling = time.Time{}
	return f.table.Seal()
}

// commit writes a table's buffer beside the next micro-batch. The batch waits for it. A commit between two
// cuts is a batch by itself, so that the changes which wait behind it count against the memory too.
func (p *pipeline) commit(f *feed, batch *microBatch) {
	if !f.table.Dirty() {
		f.overdue = false
		return
	}
	sealed := p.seal(f)
	letters := p.storeLetters()
	f.committing = true
	if batch == nil {
		batch = new(microBatch)
		p.unwritten++
	}
	f.batch = batch
	batch.pending++
	batch.commits++
	p.await(func() error {
		// No commit passes a dead letter that is not stored.
		if err := letters.wait(); err != nil {
			return err
		}
		return p.write(f, sealed)
	}, func(err error) {
		p.released(batch)
		f.committing = false
		f.writing = time.Time{}
		p.finishWork(f)
		p.noteCommits(f)
		if err != nil {
			p.failWork(f, nil, err)
		} else {
			p.recovered(f)
			p.maintainIfDue(f, time.Now())
		}
		p.leaveBatch(f)
	})
}

// write runs outside the loop.
func (p *pipeline) write(f *feed, sealed *table.Commit) error {
	began := time.Now()
	err := sealed.Write(p.committing)
	if err == nil {
		p.observer.Committed(f.name().String(), f.table.Target.Path, sealed.Changes, time.Since(began))
	}
	return err
}

// noteCommits takes on the positions that this pipeline has committed.
func (p *pipeline) noteCommits(f *feed) {
	head := f.table.Head()
	for _, pr := range f.progress {
		name := pr.stream.name
		if digest := warehouse.PositionDigest(head.Positions, name); digest != pr.own && !pr.missed && !pr.restore {
			pr.own = digest
			pr.safe = head.Positions[name]
			pr.state = nil
			p.unmarked = true
		}
	}
	if head.Instant != "" && !f.announced {
		f.announced = true
		p.observer.Found(f.name().String(), f.table.Target.Path)
	}
}

func (p *pipeline) leaveBatch(f *feed) {
	if batch := f.batch; batch != nil {
		f.batch = nil
		p.written(batch)
	}
}

func (p *pipeline) written(batch *microBatch) {
	batch.pending--
	if batch.pending == 0 {
		p.unwritten--
		p.storeMarks()
	}
}
