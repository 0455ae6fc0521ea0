package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/weir/weir/internal/ingest/table"
	"github.com/weir/weir/source"
)

const (
	tickEvery   = 200 * time.Millisecond
	surveyEvery = time.Second
	remindEvery = 5 * time.Minute
	// stopGrace is how long a run that is ending waits for work that the next can do again, such as a rewrite.
	stopGrace = 10 * time.Second
)

var errInterrupted = errors.New("the run is ending")

// run returns once nothing that it started is still running.
func (p *pipeline) run() error {
	p.begin()
	p.loop()
	// One table's failure does not cut the others off in mid-commit.
	p.stopWorking(errInterrupted)
	p.closeIdleSession()
	for p.running > 0 {
		(<-p.outcomes)()
	}
	p.observe()
	return cmp.Or(p.failure, p.ending)
}

// background runs work in a goroutine of its own, and then has the loop call then. A failed run calls it too.
func (p *pipeline) background(work func() error, then func(error)) {
	p.running++
	go func() {
		err := work()
		p.outcomes <- func() {
			p.running--
			then(err)
		}
	}()
}

// finish has the run commit what it has read, and end.
func (p *pipeline) finish(why error) {
	if p.ending == nil {
		p.ending = why
		p.endingSince = time.Now()
		p.stopReading(why)
	}
}

// fail ends the run with no further commit, if err is not nil.
func (p *pipeline) fail(err error) {
	if p.failure == nil && err != nil {
		p.failure = cmp.Or(context.Cause(p.committing), err)
	}
}

func (p *pipeline) loop() {
	commit := time.NewTicker(p.opts.CommitInterval)
	defer commit.Stop()
	tick := time.NewTicker(tickEvery)
	defer tick.Stop()
	survey := time.NewTicker(surveyEvery)
	defer survey.Stop()
	remind := time.NewTicker(remindEvery)
	defer remind.Stop()

	warnUnmatched := sync.OnceFunc(func() { p.host.WarnUnmatched() })
	stop := p.opts.Stop
	reload := p.opts.Reload
	var reassigned <-chan struct{}
	changesBefore := p.counts.Changes
	eager := p.share != nil && p.opts.CommitInterval > firstCommitAfter
	if eager {
		commit.Reset(firstCommitAfter)
	}
	if p.share != nil {
		reassigned = p.share.Ending
	}
	filledAt := p.filledAt
	for {
		p.proceed()
		if p.filledAt.After(filledAt) { // the interval counts from such a cut too, or a backlog would have small commits among its full ones
			filledAt = p.filledAt
			eager = false
			commit.Reset(p.opts.CommitInterval)
		}
		if p.failure != nil || p.windDown() {
			return
		}
		var deliveries <-chan delivery
		if p.current.batch == nil {
			deliveries = p.deliveries
		}
		select {
		case p.current = <-deliveries:
			p.takeDelivery()
		case outcome := <-p.outcomes:
			outcome()
		case <-commit.C:
			if eager && p.counts.Changes > changesBefore {
				eager = false
				commit.Reset(p.opts.CommitInterval)
			}
			// Each cut stores the marks. If that takes longer than the interval, a run that cut for nothing would never end.
			if p.uncut || !p.readEnded() {
				p.cutBatch()
			}
		case <-tick.C:
			p.tick()
		case <-survey.C:
			p.survey()
		case <-remind.C:
			warnUnmatched()
			if err := p.stops(); err != nil {
				p.opts.Logger.Error(err.Error())
			}
		case <-stop:
			stop = nil
			p.finish(table.ErrStopRequested)
		case <-reassigned:
			reassigned = nil
			p.finish(source.ErrReassigned)
		case settings := <-reload:
			if !p.resumable() {
				p.opts.Logger.Error("the new settings are not used: a pipe cannot be read a second time, so they need a restart")
				continue
			}
			p.reloaded = &settings
			reload = nil
			p.finish(errReloaded)
		case <-p.committing.Done():
			p.fail(context.Cause(p.committing))
		}
	}
}

// proceed does all that can be done without waiting.
func (p *pipeline) proceed() {
	for p.failure == nil {
		switch {
		case p.full() && p.unwritten == 0:
			p.cutBatch()
		case len(p.starved) > 0 && !p.full():
			p.wakeStarved() // a wide micro-batch has given its room back
		case len(p.ready) > 0:
			f := p.ready[0]
			p.ready = p.ready[1:]
			f.listed = false
			p.advance(f)
		case p.current.batch == nil:
			p.blockedSince = time.Time{}
			p.startReads()
			return
		case p.halted || p.working.Err() != nil:
			p.halted = true // no later batch may be applied either
			p.current = delivery{}
		case p.full() || p.queuesFull():
			p.blockedSince = cmp.Or(p.blockedSince, time.Now())
			return
		default:
			p.blockedSince = time.Time{}
			p.applyCurrent()
		}
	}
}

// tick does what is cheap, and must not be late.
func (p *pipeline) tick() {
	if p.opts.Progress != nil {
		p.opts.Progress(p.progress())
	}
	if p.share != nil && p.host.Presence.Lapsed() {
		p.host.Abort(errLapsed) // a member that reaches Kafka, but not the warehouse, must not sit on its streams
	}
	p.relieve()
	p.wakeWaiters()
	p.endDrains()
	p.followHandoffs()
	p.pollRequests()
	p.probeIfDue()
	p.tendLoads()
	if p.unmarked && time.Since(p.cutAt) > p.patience()/2 {
		p.storeMarks() // a slow table holds back only its own entry, and relieve learns whether the warehouse answers
	}
	if p.ending != nil && time.Since(p.endingSince) > stopGrace && p.resumable() {
		p.stopWorking(errInterrupted)
	}
}

// survey looks at every table.
func (p *pipeline) survey() {
	now := time.Now()
	clear(p.checks)
	for f := range p.allFeeds() {
		if f.fed && !f.retryAt.IsZero() && now.After(f.retryAt) && !p.readEnded() {
			p.retry(f)
		}
		p.maintainIfDue(f, now)
		p.checkFreshness(f)
		f.refuseLoans()
	}
	p.scheduleMends()
	p.storeNotes()
	p.storeLoadNotes()
	p.observe()
}

// patience is how long all tables wait for one, before that is left behind to catch up by itself.
func (p *pipeline) patience() time.Duration {
	return min(max(p.opts.CommitInterval/4, time.Second), 5*time.Second)
}

// windDown takes the next step towards the end of a run whose main read has ended, and reports whether it is over.
func (p *pipeline) windDown() bool {
	if !p.readEnded() || p.current.batch != nil || len(p.catchUps) > 0 || p.busy > 0 {
		return false
	}
	p.wakeWaiters()
	unfinished := p.awaitsLoads() || len(p.ready) > 0
	changed := p.uncut
	for f := range p.allFeeds() {
		unfinished = unfinished || p.awaitsMore(f)
		changed = changed || !f.broken && f.table.Dirty()
	}
	switch {
	case len(p.ready) > 0:
		p.proceed()
		return p.failure != nil || p.windDown()
	case changed:
		p.cutBatch()
		return p.busy == 0 && p.windDown()
	case unfinished:
		return false
	case p.unmarked:
		p.storeMarks()
		return false
	case p.scheduleMends(), p.probeLast():
		return false
	case p.ending == nil && p.finishMaintenance():
		return false
	}
	p.storeNotes()
	p.storeLoadNotes()
	p.removeAnswered()
	return p.busy == 0
}

// awaitsMore reports whether a table lacks changes that it will get before the run ends.
func (p *pipeline) awaitsMore(f *feed) bool {
	status := &f.table.Status
	switch {
	case p.ending != nil:
		return len(f.queue) > 0 && p.working.Err() == nil && status.Running()
	case status.PausedFor(table.ForCommand) && f.fed && !status.PausedFor(table.ByOperator):
		if time.Since(f.handedOffAt) > p.opts.StorageTimeout {
			p.finish(fmt.Errorf("waited %s for another weir command to give table %s back: run again once it has", p.opts.StorageTimeout, f.name()))
		}
		return true
	}
	return status.Running() && !f.table.Target.Excluded && (len(f.queue) > 0 || f.behind())
}

// await is background work that the run does not end without.
func (p *pipeline) await(work func() error, then func(error)) {
	p.busy++
	p.background(work, func(err error) {
		p.busy--
		then(err)
	})
}
