package pipeline

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weir/weir/change"
	"github.com/weir/weir/internal/ingest/follow"
	"github.com/weir/weir/internal/ingest/mapping"
	"github.com/weir/weir/internal/ingest/table"
	"github.com/weir/weir/internal/warehouse/tablestate"
	"github.com/weir/weir/source"
)

// step is a message that waits for its table: rows, a statement, or the count of rows that went into a copy.
type step struct {
	progress *progress
	message  source.Message
	// number says which of the message's events it is.
	number      int
	stamp       change.Stamp
	fingerprint uint32

	statement *mapping.Statement
	actions   []mapping.Action
	copied    *copied

	// judged means that its rows are known to be no repeat, and respelt that no table of another spelling has rows for it.
	judged, respelt bool
	// zoned means that MySQL has been asked about the zone of its times.
	zoned bool
	// mayRepeat means that there was a sign, before it was judged, that Canal has sent its rows before.
	mayRepeat bool
	// awaits is the table whose rows it needs, and abandoned means that there is no more to wait for.
	awaits    *feed
	abandoned bool
}

type copied struct {
	of   change.Name
	op   change.Op
	rows int
}

func (s *step) at() source.Place { return s.message.In(s.progress.stream.name) }

func (s *step) arrival(stamp change.Stamp, fingerprint uint32) tablestate.Arrival {
	return tablestate.Arrival{At: s.at(), Stamp: stamp, Fingerprint: fingerprint, Restarted: s.progress.stream.mark.Sender.Restarted(stamp)}
}

func (s *step) size() int64 { return int64(len(s.message.Value)) + 256 }

// queuesFull reports whether the loop must let the queues drain before it applies the next message.
// That is also so before a dead letter of no known table, whose ordering value must be above every change before it.
func (p *pipeline) queuesFull() bool {
	if p.queuedBytes == 0 || p.queuedBytes > p.opts.MemoryBytes/16 || p.mayHalt {
		return p.queuedBytes > 0
	}
	d := &p.current
	return d.batch != nil && d.read == p.main && d.event < len(d.batch.Events) && stray(&d.batch.Events[d.event], &d.batch.Messages[d.batch.Events[d.event].Message])
}

func (p *pipeline) enqueue(f *feed, s *step) {
	if pr := s.progress; pr.pin == nil {
		pr.pin = new(pr.position())
	}
	p.mayHalt = p.mayHalt && p.queuedBytes > 0
	s.message.Value = bytes.Clone(s.message.Value) // or it would keep its whole batch alive
	s.message.Key = bytes.Clone(s.message.Key)
	f.queue = append(f.queue, s)
	f.queuedBytes += s.size()
	p.queuedBytes += s.size()
	p.wake(f)
}

// complete moves the table past a step, which was at the head of its queue unless that has been dropped.
func (p *pipeline) complete(f *feed, s *step) {
	pr := s.progress
	p.uncut = true
	if pr.pin != nil && !s.message.Before(*pr.pin) {
		s.message.Pass(pr.pin)
		if pr.behind && pr.catchUp == nil {
			pr.delivered = pr.pin.Clone()
		}
	}
	if len(f.queue) == 0 || f.queue[0] != s {
		return
	}
	f.queue[0] = nil
	f.queue = f.queue[1:]
	f.queuedBytes -= s.size()
	p.queuedBytes -= s.size()
	if len(f.queue) > 0 {
		return
	}
	for _, pr := range f.progress {
		if pr.pin != nil && (!pr.behind || pr.catchUp != nil) {
			pr.delivered = pr.delivered.Later(*pr.pin)
			pr.pin = nil
		}
	}
}

// hold drops a table's queue and takes it out of any second read. It is then behind wherever it has missed a message.
func (p *pipeline) hold(f *feed) {
	if !p.resumable() {
		return // its messages become dead letters
	}
	for _, pr := range f.progress {
		if r := pr.catchUp; pr.pin != nil || r != nil {
			pr.holdAt(pr.position())
			if r != nil {
				p.join(r)
			}
		}
	}
	p.queuedBytes -= f.queuedBytes
	f.queuedBytes = 0
	f.queue = nil
}

// drain takes the steps of a table's queue, until one starts work or has to wait.
func (p *pipeline) drain(f *feed) {
	for len(f.queue) > 0 && f.takesMessages() {
		if p.full() && !p.midTransaction(f) {
			if !f.starved {
				f.starved = true
				p.starved = append(p.starved, f)
			}
			return
		}
		s := f.queue[0]
		if s.awaits != nil || !p.take(f, s) {
			return
		}
		p.complete(f, s)
	}
	if f.respelt != nil && len(f.queue) == 0 && f.takesMessages() && !f.behind() {
		p.giveRespelt(f)
	}
	if f.shortfall != nil && len(f.queue) == 0 && f.takesMessages() && !f.behind() {
		p.storeShortfall(f)
	}
}

// take reports whether the step is done.
func (p *pipeline) take(f *feed, s *step) bool {
	t := f.table
	st := s.progress.stream
	if s.message.Before(*s.progress.pin) {
		p.counts.Skipped++ // the table turned out to be ahead
		return true
	}
	if other := p.share.otherOwner(f, st.topicSet); other != "" {
		return p.takeForeign(f, s, other)
	}
	f.topicSet = st.topicSet
	switch {
	case s.copied != nil:
		if t.Exists() && !t.Acquired() && len(t.State.Copies) > 0 {
			p.acquire(f)
			return false
		}
		if follow.CountCopied(&t.State, s.copied.of, s.arrival(s.stamp, s.fingerprint), s.copied.op, s.copied.rows) {
			t.Touch()
			f.restated = true
		}
		return true
	case s.statement != nil:
		p.follow(f, s, &follow.Step{Statement: s.statement, Actions: s.actions, Arrival: s.arrival(s.stamp, s.fingerprint)}, func() { p.complete(f, s) })
		return false
	}
	return p.takeRows(f, s)
}

func (p *pipeline) takeRows(f *feed, s *step) bool {
	t := f.table
	batch := p.mapper.MapOne(s.progress.stream.name, s.message)
	event := &batch.Events[s.number]
	_, stops := errors.AsType[*mapping.SchemaError](event.Err)
	switch {
	case event.Mapping == nil && !stops: // it could not be decoded
		return p.reject(f, s, event.Err)
	case !t.Acquired() && (t.Exists() || event.Err == nil): // a message that is rejected creates no table
		p.acquire(f)
		return false
	}
	if !s.judged {
		s.mayRepeat = t.State.Recent.MayRepeat(new(s.arrival(event.Stamp, event.Fingerprint)))
		verdict := p.judge(f, s, event)
		if verdict == tablestate.Repeat {
			return true
		} else if verdict == tablestate.Undecidable && !p.acceptsRows(f, s) {
			return false
		}
		s.judged = true
	}
	reload := p.needsAllRows(f, s, event)
	switch dropped := follow.Dropped(&t.State, event.Route); {
	case event.Mapping == nil && f.accepts(s):
		return p.reject(f, s, event.Err)
	case event.Mapping == nil:
		p.stop(f, event.Err, s)
	case !s.respelt && (dropped || !t.Exists() && !t.State.Created):
		p.takeRespelt(f, s, event)
	case dropped: // Canal has left out the CREATE
		p.follow(f, s, &follow.Step{Actions: []mapping.Action{{Kind: mapping.Create, Route: event.Route}}, Arrival: s.arrival(event.Stamp, 0)}, func() {})
	case p.needsZone(s, event):
		p.findZone(f, s, event)
	case stops:
		return p.stopOrPass(f, s, event.Err)
	case reload != nil:
		p.stop(f, reload, s)
	case event.Unsettled() && !p.review(f, s, event):
	case event.Err != nil:
		return p.reject(f, s, event.Err)
	default:
		p.applyRows(f, s, batch, event)
		return true
	}
	return false
}

// acceptsRows stops the table before rows that may be a repeat, unless the operator has accepted them.
func (p *pipeline) acceptsRows(f *feed, s *step) bool {
	const problem = "it cannot be told whether the table has had these rows before, or whether they are from before its name passed to another table"
	p.warnHeir(f, s)
	if !f.accepts(s) {
		p.stop(f, mapping.Unknownf(problem), s)
		return false
	}
	f.table.RaiseFinding(tablestate.RowsChangedUnseen, s.at(), problem)
	return true
}

// stopOrPass stops the table before rows, unless they say too little and the operator has accepted going on without them.
func (p *pipeline) stopOrPass(f *feed, s *step, cause error) bool {
	if stop, _ := errors.AsType[*mapping.SchemaError](cause); !stop.Acceptable || !f.accepts(s) {
		p.stop(f, cause, s)
		return false
	}
	f.table.RaiseFinding(tablestate.RowsChangedUnseen, s.at(), cause.Error())
	f.table.Touch()
	return true
}

func (f *feed) accepts(s *step) bool {
	return f.accepted != nil && *f.accepted == s.at() || slices.Contains(f.excused, s.at())
}

// review reports whether rows that are not as the table knows its source can be taken as they are.
func (p *pipeline) review(f *feed, s *step, event *mapping.Event) bool {
	m, err := event.Review(&mapping.Occasion{
		Arrival: s.arrival(event.Stamp, event.Fingerprint), State: &f.table.State, MayRepeat: s.mayRepeat, Accept: f.accepts(s), Config: &p.opts.Mapping,
	})
	if err != nil {
		p.stop(f, err, s)
	} else if m != nil {
		p.migrate(f, s, m)
	}
	return err == nil && m == nil
}

// migrate gives the table the schema that a step's rows need. The step is then taken again.
func (p *pipeline) migrate(f *feed, s *step, m *mapping.Migration) {
	at := s.at()
	if !f.table.Exists() || m.OnlyHistory() { // there is nothing to rewrite or to commit first
		p.fail(f.table.Migrate(p.working, m, at))
		p.wake(f)
		return
	}
	p.work(f, s, func(ctx context.Context, t *table.Table) error { return t.Migrate(ctx, m, at) }, func() {})
}

// follow has the table follow a statement, and calls done if it has.
func (p *pipeline) follow(f *feed, s *step, statement *follow.Step, done func()) {
	if f.committing {
		return
	}
	statement.Accept = f.accepts(s)
	statement.Abandoned = s.abandoned
	statement.Reloads = p.covers(f)
	if kind := statement.Actions[0].Kind; kind == mapping.Create || kind == mapping.Move {
		f.unlisted = false // its name may be in use again
	}
	shared := sharingRewrite(f, s)
	if st := s.progress.stream; statement.Statement != nil {
		statement.After = f.positions()
		after := statement.After[st.name].Clone()
		s.message.Pass(&after)
		addShared(statement, &after, shared)
		statement.After[st.name] = after
		if !f.table.Exists() && statement.Actions[0].Kind != mapping.Create && statement.Actions[0].Kind != mapping.Alter {
			st.mark.Truncated = p.floor
		}
	}
	f.restated = true
	f.noticed = nil
	p.work(f, s, func(ctx context.Context, t *table.Table) error { return follow.Apply(ctx, t, statement) }, func() {
		done()
		for _, later := range shared {
			p.complete(f, later)
		}
	})
}

// relieve leaves behind the tables that have kept all the others waiting for too long.
func (p *pipeline) relieve() {
	waited := min(time.Since(p.blockedSince), time.Since(p.progressAt))
	if p.blockedSince.IsZero() || waited < p.patience() || !p.resumable() {
		return
	}
	if p.storingMarks && time.Since(p.markedAt) > p.patience()/4 {
		return // the whole warehouse is out, so each table in turn would be left behind with a full buffer
	}
	var slow []*feed
	others := false
	for f := range p.allFeeds() {
		if p.full() && f.batch != nil || p.queuesFull() && len(f.queue) > 0 && !f.starved {
			slow = append(slow, f)
		} else {
			others = others || f.fed && f.table.Status.Running()
		}
	}
	if !others && waited < p.opts.CommitInterval {
		return // a second read would cost more than it could spare
	}
	for _, f := range slow {
		if f.working || f.committing {
			f.table.Status.Pause(table.ForWork)
		}
		f.table.Logger().Info("the other tables go on without this one, which catches up by itself")
		p.hold(f)
		p.leaveBatch(f)
		p.wake(f)
	}
}
