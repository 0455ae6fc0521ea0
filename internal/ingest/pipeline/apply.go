package pipeline

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/change"
	"github.com/weir/weir/internal/ingest/follow"
	"github.com/weir/weir/internal/ingest/mapping"
	"github.com/weir/weir/internal/ingest/table"
	"github.com/weir/weir/internal/warehouse/tablestate"
	"github.com/weir/weir/source"
)

// applyCurrent applies messages of the current batch, for as long as nothing else needs the loop.
func (p *pipeline) applyCurrent() {
	d := &p.current
	st := p.streams[d.batch.Stream]
	cursor := d.read.cursors[st]
	if d.read == p.main && len(d.batch.Events) > 0 {
		st.heard.Arrive(p.ahead)
	}
	for ; d.message < len(d.batch.Messages) && !p.halted; d.message++ {
		if len(p.ready) > 0 || p.full() && d.read.transaction == 0 || p.queuesFull() {
			return
		}
		m := &d.batch.Messages[d.message]
		for first := d.event; d.event < len(d.batch.Events) && int(d.batch.Events[d.event].Message) == d.message; d.event++ {
			p.applyEvent(st, m, &d.batch.Events[d.event], d.event-first)
		}
		if !p.halted {
			m.Pass(cursor)
		}
		p.pass(d.read, m)
		if d.read != p.main && st.mark.Sender.Apart {
			p.join(d.read) // before it brings DDL that is ahead of rows in a topic which it does not read
		}
		d.read.messages++
		p.uncut = true
	}
	if d.read != p.main {
		p.join(d.read)
	}
	p.current = delivery{}
}

// applyEvent sees to it that an event is applied, skipped by one of the rules here, or kept as a dead letter.
func (p *pipeline) applyEvent(st *stream, m *source.Message, event *mapping.Event, number int) {
	first := p.current.read == p.main
	if first && !p.noteEvent(st, m, event, number) || !first && m.Unfinished {
		return
	}
	switch {
	case stray(event, m):
		if first {
			p.rejectStray(st, m, event)
		}
	case event.Err == nil && event.Statement != nil:
		p.deliverStatement(st, m, event)
	case event.Err == nil && !event.Op.HasRows():
		p.skip()
	default:
		p.deliverRows(st, m, event, number)
	}
}

// noteEvent learns from an event of the main read, and reports whether it is to be applied.
func (p *pipeline) noteEvent(st *stream, m *source.Message, event *mapping.Event, number int) bool {
	if number == 0 {
		p.counts.Messages++
	}
	if st.mark.Unfinished != "" && p.revisitUnfinished(st, m) {
		p.counts.Skipped++
		return false
	}
	if event.Stamp.ES > 0 && !m.Unfinished {
		st.heard.Hear(event)
	}
	if event.Debts != nil {
		p.mender.Owe(event.Debts)
	}
	if event.Mapping != nil {
		event.Mapping.Foresee()
	}
	if event.Err != nil {
		return true
	}
	st.mark.Sender.Observe(event.Stamp)
	if st.isTopic && m.Partition != st.latestPartition && event.Stamp.SentBefore(st.latest) {
		p.counts.Late++
		p.oweLate(st, m, event, number)
	} else {
		st.latest = event.Stamp
		st.latestPartition = m.Partition
	}
	if event.Op.HasRows() && (event.Route.ID >= len(p.sawRows) || !p.sawRows[event.Route.ID]) {
		p.sawRows = append(p.sawRows, make([]bool, max(event.Route.ID+1-len(p.sawRows), 0))...)
		p.sawRows[event.Route.ID] = true
		p.catalog.SawRows(event.Route.Name)
	}
	return true
}

// skip counts a message that changes no row, unless it is being read a second time.
func (p *pipeline) skip() {
	if p.current.read == p.main {
		p.counts.Skipped++
	}
}

// admit returns the table's progress if the current read is to give it a message. If the table
// would take it but cannot now, its position is held there.
func (p *pipeline) admit(f *feed, st *stream, m *source.Message) *progress {
	r := p.current.read
	if r != p.main && !slices.ContainsFunc(f.progress, func(pr *progress) bool { return pr.stream == st && pr.catchUp == r }) {
		return nil
	}
	pr := f.in(st)
	switch {
	case m.Before(pr.delivered), r == p.main && pr.behind:
		return nil
	case f.table.Target.Excluded && pr.own == "":
		pr.missed = true
		return nil
	case f.table.Target.Excluded:
		pr.holdAt(pr.position())
		return nil
	}
	if !f.fed {
		p.setFed(f)
	}
	if r == p.main && p.holdIfTied(f, pr) {
		return nil
	}
	if !f.table.Status.Running() && st.name.Resumable() {
		pr.holdAt(pr.position())
		return nil
	}
	if r != p.main && m.Before(st.start) {
		p.counts.Messages++
	}
	return pr
}

func (p *pipeline) deliverRows(st *stream, m *source.Message, event *mapping.Event, number int) {
	f := p.feedOf(event.Route.Target)
	pr := p.admit(f, st, m)
	switch {
	case pr == nil:
		// A table that is paused or catching up gets the message later.
		if f.table.Target.Excluded || f.table.Status.Stopped != nil || f.table.Status.Running() && !f.behind() {
			p.skip()
		}
		if f.table.Target.Excluded && event.Err == nil {
			p.deliverCopied(st, m, event)
		}
	case len(f.queue) == 0 && f.takesMessages() && f.fits(st, event):
		s := step{progress: pr, message: *m, number: number}
		if verdict := p.judge(f, &s, event); verdict == tablestate.Fresh {
			p.applyRows(f, &s, p.current.batch, event)
		} else if verdict == tablestate.Undecidable {
			p.enqueue(f, &step{progress: pr, message: *m, number: number, stamp: event.Stamp})
		}
	default:
		p.enqueue(f, &step{progress: pr, message: *m, number: number, stamp: event.Stamp})
		p.mayHalt = p.mayHalt || event.Err != nil && p.opts.FailOnBadMessage
	}
}

// fits reports whether an event's changes can go into the table's buffer as they are.
func (f *feed) fits(st *stream, event *mapping.Event) bool {
	t := f.table
	return event.Err == nil && !event.Unchecked && !event.Unsettled() && event.Mapping.Base == t.Target.Schema() &&
		t.Acquired() && f.topicSet == st.topicSet && !follow.Dropped(&t.State, event.Route) && !f.mayHaveLoaded(event)
}

// deliverCopied tells a table how many rows an online schema change has put into its copy.
func (p *pipeline) deliverCopied(st *stream, m *source.Message, event *mapping.Event) {
	original, known := p.originals[event.Route]
	if !known {
		original = p.catalog.CopyOf(event.Route.Name)
		p.originals[event.Route] = original
	}
	if original == nil || original.Target.Excluded || event.Op == change.Update {
		return
	}
	f := p.feedOf(original.Target)
	if pr := p.admit(f, st, m); pr != nil {
		bare := *m
		bare.Value = nil
		p.enqueue(f, &step{progress: pr, message: bare, stamp: event.Stamp, fingerprint: event.Fingerprint, copied: &copied{original.Name, event.Op, int(event.Rows)}})
	}
}

// deliverStatement gives a statement to each table that it concerns.
func (p *pipeline) deliverStatement(st *stream, m *source.Message, event *mapping.Event) {
	if event.Op != change.Truncate {
		p.skip()
	}
	p.listFound()
	clear(p.sawRows)
	clear(p.originals)
	st.mark.Sender.Apart = st.mark.Sender.Apart || st.isTopic && event.Op == change.DDL && event.Stamp.Log != 0 && event.Stamp.ID == 0
	event.Statement.Resent = st.mark.Sender.Resent(event.Statement.Digest(event.Stamp), event.Stamp, p.current.read == p.main)
	actions := p.catalog.Resolve(event.Statement, p.current.read == p.main)
	st.hearOfStatement(actions, event, p.current.read == p.main)
	p.oweStatement(event, actions)
	for len(actions) > 0 {
		target := actions[0].Route.Target
		var own []mapping.Action
		actions = slices.DeleteFunc(actions, func(action mapping.Action) bool {
			if action.Route.Target == target {
				own = append(own, action)
			}
			return action.Route.Target == target
		})
		// A table that is left out is noted only once it has rows, or a position.
		if target.Excluded && st.tables[target.Path] == nil && (own[0].Kind != mapping.Move || own[0].From == nil) {
			continue
		}
		f := p.feedOf(target)
		if pr := p.admit(f, st, m); pr != nil {
			p.enqueue(f, &step{progress: pr, message: *m, stamp: event.Stamp, fingerprint: event.Fingerprint, statement: event.Statement, actions: own})
		}
	}
}

// judge tells rows that Canal sends again, where those would do harm. A repeat is skipped.
func (p *pipeline) judge(f *feed, s *step, event *mapping.Event) tablestate.Verdict {
	t := f.table
	merged := event.Route.Settings.Into != ""
	if p.opts.Mapping.Plain || merged && event.Stamp.Log == 0 {
		return tablestate.Fresh // there are no stamps, or those of several servers
	}
	if t.State.Load.Shows(event.Stamp) {
		p.counts.Skipped++
		return tablestate.Repeat
	}
	arrival := s.arrival(event.Stamp, event.Fingerprint)
	if merged {
		arrival.Shard = event.Route.Name.String()
	}
	if t.State.Recent.Logged.SnapshotsAgain(&arrival) {
		t.RaiseFinding(tablestate.RowsChangedUnseen, s.at(),
			"Debezium took another snapshot of it, which removes no row that was deleted meanwhile, and doubles rows that have no key")
	}
	schema := t.Target.Schema()
	verdict := t.State.Recent.Judge(&arrival, schema.HasColumns() && len(schema.Key) == 0)
	if verdict == tablestate.Repeat {
		p.counts.Skipped++
		t.Touch()
	}
	return verdict
}

func (p *pipeline) applyRows(f *feed, s *step, batch *mapping.Batch, event *mapping.Event) {
	t := f.table
	st := s.progress.stream
	if f.noticed == nil || f.noticed.Shape != event.Mapping.Shape {
		p.notice(f, event.Mapping)
	}
	if event.Doubts&^f.doubted != 0 {
		p.warnOfDoubts(f, event)
	}
	if f.filling.IsZero() {
		f.filling = timeOf(event.Stamp)
		p.filling.tables++
	}
	t.Touch()
	noteDoubles(t, s, event)
	if st.isTopic {
		noteOrigin(t, s.at(), event.Stamp)
	}
	p.raiseOrdering(f, event.Stamp.TS)
	p.mender.Applied(t, event.Route.Name, event.Stamp)
	if t.State.Load.MayShow(event.Stamp) && st.mark.Sender.MayBeRepeat(event.Stamp) { // it may undo a statement that the load has skipped
		p.oweLate(st, &s.message, event, s.number)
	}
	t.State.OwnKeys = t.State.OwnKeys || event.OwnKeys
	count := int64(event.End - event.First)
	bytes := count * table.ChangeOverhead
	for n := event.First; n < event.End; n++ {
		one, bucket := batch.At(int(n))
		one.Ordering = t.State.Ordering
		one.Task = s.message.Partition
		if len(one.Data) == int(one.KeyBytes) {
			t.State.NoteRemoval(st.name, one.Ordering)
		}
		t.Append(bucket, one)
		bytes += int64(len(one.Data))
	}
	p.filling.bytes += bytes
	if bytes > int64(p.opts.ReadAheadBytes()) { // such a message's copies, on its way in and out, have no share of their own
		p.filling.bytes += bytes
	}
	t.State.Flood = 0
	f.flood.messages++
	f.bufferedBytes += bytes
	f.transaction.note(&s.message, bytes)
	f.applied += count
	p.counts.Changes += count
	p.filling.changes += count
}

// timeOf returns when the source made a change. Plain JSON has no time of its own.
func timeOf(stamp change.Stamp) time.Time {
	return time.UnixMilli(cmp.Or(stamp.ES, stamp.TS, time.Now().UnixMilli()))
}

// raiseOrdering raises a table's ordering value to a message's ts. After a dead letter every value is
// above all before it, which is how a replay tells the rows that are newer than the letter.
func (p *pipeline) raiseOrdering(f *feed, ts int64) {
	state := &f.table.State
	state.Ordering = max(state.Ordering, ts, p.floor)
	p.highest = max(p.highest, state.Ordering)
}

// notice takes note of a new shape of rows, and gives its warnings once for each table.
func (p *pipeline) notice(f *feed, m *mapping.Mapping) {
	f.noticed = m
	f.table.State.Upstream = m.Upstream()
	for _, warning := range m.Warnings() {
		if !slices.Contains(f.warned, warning.Problem) {
			f.warned = append(f.warned, warning.Problem)
			f.table.Logger().Warn(warning.Problem, "columns", strings.Join(warning.Columns, ", "))
		}
	}
}

// noteDoubles notices an insert that an append-only table may have had already: from its load, or, if it
// is merged, from an earlier run of Canal. Its shards may have several Canals, so judge cannot tell.
func noteDoubles(t *table.Table, s *step, event *mapping.Event) {
	var problem string
	switch {
	case len(event.Mapping.Schema.Key) > 0:
		return
	case t.State.Load != nil && event.Stamp.ES <= t.State.Load.Time.UnixMilli() && !t.State.Load.Clears(s.at()):
		problem = "a row was inserted before the first load ended, and the table has no key, so it may be there twice"
	case event.Route.Settings.Into != "" && s.progress.stream.mark.Sender.MayResend(event.Stamp):
		problem = "Canal restarted and may have sent a row again, and the table is merged and has no key, so it may be there twice"
	default:
		return
	}
	if !slices.ContainsFunc(t.State.Findings, func(f tablestate.Finding) bool { return f.Problem == problem }) {
		t.RaiseFinding(tablestate.RowsChangedUnseen, s.at(), problem)
	}
}

// noteOrigin remembers the latest row of each partition, and notices one that a TRUNCATE may have been meant for.
func noteOrigin(t *table.Table, at source.Place, stamp change.Stamp) {
	if truncated := t.State.Truncated; truncated != nil && !truncated.Stamp.SentBefore(stamp) && !truncated.In(at) {
		t.State.Truncated = nil // one finding says it all
		t.RaiseFinding(tablestate.TruncateOrderUnknown, at, "a row came after a TRUNCATE in another partition but may be older than it, and was kept")
	}
	for i := range t.State.Origins {
		if origin := &t.State.Origins[i]; origin.In(at) {
			if origin.Stamp.SentBefore(stamp) {
				origin.Stamp = stamp
			}
			return
		}
	}
	t.State.Origins = append(t.State.Origins, tablestate.Origin{Stream: at.Stream, Partition: at.Partition, Stamp: stamp})
}
