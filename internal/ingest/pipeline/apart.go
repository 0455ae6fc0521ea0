package pipeline

import (
	"slices"
)

// Debezium sends DDL in a topic of its own, and the Kafka source puts it in order with the rows of the
// topics that one read covers. So a table must get both from one read: it catches up in all such
// streams at once, and joins the main read in all at once.

// tied reports whether a table's streams must be read together.
func (p *pipeline) tied(f *feed) bool {
	if !slices.ContainsFunc(f.progress, func(pr *progress) bool { return pr.stream.isTopic }) {
		return false
	}
	for _, st := range p.streams {
		if st.mark.Sender.Apart {
			return true
		}
	}
	return false
}

// holdIfTied keeps the main read from giving a message to a table that is behind in another stream, and reports whether it did.
func (p *pipeline) holdIfTied(f *feed, pr *progress) bool {
	if len(f.progress) == 1 || !f.behind() || !p.tied(f) {
		return false
	}
	p.hold(f) // a second read that is under way lacks this stream
	pr.holdAt(pr.position())
	p.wake(f)
	return true
}

// tie leaves a table that has something to catch up behind in all its streams, and in those of DDL. It reports whether it did.
func (p *pipeline) tie(f *feed) bool {
	lags := func(pr *progress) bool {
		return pr.behind && pr.catchUp == nil && p.readable[pr.stream] && !pr.pin.Reached(pr.stream.cursor)
	}
	if !slices.ContainsFunc(f.progress, lags) || !p.tied(f) {
		return false
	}
	for st := range p.readable {
		if st.mark.Sender.Apart {
			f.in(st)
		}
	}
	p.hold(f)
	for _, pr := range f.progress {
		if p.readable[pr.stream] {
			pr.holdAt(pr.position())
		}
	}
	return true
}

// mayJoin reports whether a second read has brought a table up to the main one, in a stream and in any that are tied to it.
func (p *pipeline) mayJoin(r *read, pr *progress) bool {
	lags := func(pr *progress) bool { return pr.catchUp == r && !r.cursors[pr.stream].Reached(pr.stream.cursor) }
	heldBack := func() bool { return slices.ContainsFunc(pr.feed.progress, lags) && p.tied(pr.feed) }
	// Only a read that is inside a transaction knows of it, and keeps a part from being committed.
	endsTransaction := r.transaction == 0 || p.sourceEnded || p.main != nil && p.main.transaction == r.transaction
	return pr.catchUp == r && endsTransaction && !lags(pr) && !heldBack()
}
