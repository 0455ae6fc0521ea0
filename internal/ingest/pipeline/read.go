package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/change"
	"github.com/weir/weir/internal/ingest/mapping"
	"github.com/weir/weir/record"
	"github.com/weir/weir/source"
)

// catchUpsMax bounds the second reads, each of which has its own read-ahead.
const catchUpsMax = 4

var (
	errWidened  = errors.New("another stream is ready to be read")
	errCaughtUp = errors.New("no table needs this read any more")
)

// readState is what the loop knows of the source.
type readState struct {
	streams map[source.Stream]*stream
	// readable holds the streams for the main read, checking those that are being opened, and lost why the rest cannot be read.
	readable map[*stream]bool
	checking map[source.Stream]bool
	lost     map[source.Stream]error
	// opening, listing and loading count what the main read waits for, until patience has passed since openedAt.
	opening, listing, loading int
	openedAt                  time.Time
	begun                     bool
	foundNames                []change.Name

	main     *read
	catchUps []*read
	// laggards may have a table that a second read could catch up.
	laggards bool
	// sourceEnded means that the main read has reached the end, and fruitless counts those in a row that lost a stream at once.
	sourceEnded bool
	fruitless   int

	deliveries chan delivery
	current    delivery
	// checks holds what the source has lately said of each position, since many tables share one.
	checks map[string]func() (checked, error)
	// sawRows says, by route, whose rows the catalog has been told of since the last statement.
	sawRows []bool
	// originals holds, for each left-out table, the one that it is an online schema change's copy of, or nil.
	originals map[*mapping.Route]*mapping.Route
}

func newReadState() readState {
	return readState{
		streams: map[source.Stream]*stream{}, readable: map[*stream]bool{}, checking: map[source.Stream]bool{}, lost: map[source.Stream]error{},
		deliveries: make(chan delivery), checks: map[string]func() (checked, error){}, originals: map[*mapping.Route]*mapping.Route{},
	}
}

// read is one call of the source's Read.
type read struct {
	// cursors are past the last message that the loop has dealt with.
	cursors map[*stream]*record.Position
	// members are the tables that a second read is for.
	members  []*progress
	cancel   context.CancelCauseFunc
	messages int64
	// transaction is the one that the latest message leaves open, or 0.
	transaction int64
}

// delivery is a read's next batch, or its end.
type delivery struct {
	read  *read
	batch *mapping.Batch
	err   error
	// message and event are the next ones to apply.
	message, event int
}

func (p *pipeline) readEnded() bool { return p.main == nil && (p.sourceEnded || p.ending != nil) }

// startReads begins the main read when it is due, and second reads for the tables that are behind.
func (p *pipeline) startReads() {
	if p.ending != nil || !p.begun {
		return
	}
	// Messages for a table that has not been read must queue, and be mapped twice.
	waiting := p.opening > 0 || (len(p.checking)+p.listing+p.loading > 0 || p.mender.Starting()) && time.Since(p.openedAt) < p.patience()
	switch {
	case p.main != nil || p.sourceEnded || waiting || p.pinned < len(p.streams):
	case len(p.readable) > 0:
		p.listFound()
		p.main = &read{cursors: map[*stream]*record.Position{}}
		for st := range p.readable {
			p.main.cursors[st] = &st.cursor
		}
		p.start(p.main)
		p.observe()
	case len(p.checking) == 0:
		p.sourceEnded = true
	}
	if p.laggards && len(p.catchUps) < catchUpsMax && !waiting {
		p.laggards = false
		p.startCatchUp()
	}
}

// listFound tells the catalog of the folders, after the marks, which know more of each.
func (p *pipeline) listFound() {
	for _, name := range p.foundNames {
		p.catalog.Add(mapping.Listing{Name: name, Found: true})
	}
	p.foundNames = nil
}

func (p *pipeline) startCatchUp() {
	r := &read{cursors: map[*stream]*record.Position{}}
	for f := range p.allFeeds() {
		if f.takesMessages() {
			p.stopIfStranded(f)
		}
		if !f.takesMessages() || len(f.queue) > 0 {
			continue
		}
		tied := p.tie(f)
		for _, pr := range f.progress {
			if !pr.behind || pr.catchUp != nil || !p.readable[pr.stream] {
				continue
			}
			from := *pr.pin
			pr.delivered = from
			pr.pin = nil
			if !tied && from.Reached(pr.stream.cursor) {
				pr.behind = false
				p.uncut = true
				p.wake(f)
				continue
			}
			if earlier := r.cursors[pr.stream]; earlier != nil {
				from = from.Earlier(*earlier)
			}
			r.cursors[pr.stream] = new(from.Clone())
			pr.catchUp = r
			r.members = append(r.members, pr)
			f.table.Logger().Info("catching up", "stream", pr.stream.name.Label(), "from", pr.delivered.String(), "to", pr.stream.cursor.String())
		}
	}
	if len(r.members) > 0 {
		p.catchUps = append(p.catchUps, r)
		p.start(r)
	}
}

// stopIfStranded stops a table that is behind in a stream which can no longer be read.
func (p *pipeline) stopIfStranded(f *feed) {
	for _, pr := range f.progress {
		name := pr.stream.name
		if pr.behind && !p.readable[pr.stream] && !p.checking[name] && !pr.position().Reached(pr.stream.cursor) {
			p.stop(f, cmp.Or(p.lost[name], fmt.Errorf("it could not catch up, since %s is gone: weir repair can take its missing changes from MySQL", name.Label())), nil)
		}
	}
}

// join hands the tables of a second read back to the main one, in each stream where it has reached that.
func (p *pipeline) join(r *read) {
	r.members = slices.DeleteFunc(r.members, func(pr *progress) bool {
		if p.mayJoin(r, pr) {
			pr.delivered = pr.delivered.Later(*r.cursors[pr.stream])
			pr.behind = false
			pr.catchUp = nil
			p.uncut = true
			p.wake(pr.feed)
		}
		return pr.catchUp != r
	})
	if len(r.members) == 0 {
		r.cancel(errCaughtUp)
	}
}

// start runs the source and the mappers. Their batches reach the loop in the source's order.
func (p *pipeline) start(r *read) {
	from := map[source.Stream]record.Position{}
	for st, cursor := range r.cursors {
		from[st.name] = cursor.Clone()
	}
	var ctx context.Context
	ctx, r.cancel = context.WithCancelCause(p.reading)
	abandoned := p.working.Done()
	deliver := func(d delivery) {
		select {
		case p.deliveries <- d:
		case <-abandoned:
		}
	}
	p.background(func() error {
		defer r.cancel(nil)
		room := semaphore.NewWeighted(p.mappingBytes())
		batches, wait := p.mapAll(ctx, from, room)
		for promise := range batches {
			batch := <-promise
			weight := p.weigh(batch.Batch)
			deliver(delivery{read: r, batch: batch})
			room.Release(weight)
		}
		err := wait()
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		deliver(delivery{read: r, err: err})
		return nil
	}, func(error) {
		if p.working.Err() != nil {
			p.forget(r)
		}
	})
}

// mappingBytes bounds the messages between a source and the loop. Only very large ones reach it before the number of batches does.
func (p *pipeline) mappingBytes() int64 { return p.opts.MemoryBytes / 8 }

func (p *pipeline) weigh(batch source.Batch) (bytes int64) {
	for i := range batch.Messages {
		bytes += 2 * int64(len(batch.Messages[i].Value)) // as sent, and as encoded
	}
	return min(bytes, p.mappingBytes())
}

// mapAll gives each batch as a promise. The function waits for the goroutines to end, and returns the source's error.
func (p *pipeline) mapAll(ctx context.Context, from map[source.Stream]record.Position, room *semaphore.Weighted) (<-chan chan *mapping.Batch, func() error) {
	type job struct {
		batch source.Batch
		done  chan *mapping.Batch
	}
	workers := runtime.GOMAXPROCS(0)
	depth := min(max(p.opts.ReadAheadBytes()>>19, 2), 4*workers)
	jobs := make(chan job, depth+1)
	ordered := make(chan chan *mapping.Batch, depth)
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			mapper := p.newReadMapper()
			for job := range jobs {
				job.done <- mapper.Map(job.batch)
			}
		})
	}
	var err error
	running.Go(func() {
		defer close(ordered)
		defer close(jobs)
		err = p.opts.Read(ctx, p.source, from, func(batch source.Batch) error {
			if room.Acquire(ctx, p.weigh(batch)) != nil {
				return context.Cause(ctx)
			}
			done := make(chan *mapping.Batch, 1)
			select {
			case ordered <- done:
				jobs <- job{batch, done}
				return nil
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		})
	})
	return ordered, func() error {
		running.Wait()
		return err
	}
}

// takeDelivery deals with the end of a read. A batch stays current until it has been applied.
func (p *pipeline) takeDelivery() {
	r := p.current.read
	err := p.current.err
	if p.current.batch != nil {
		return
	}
	isMain := r == p.main
	left := slices.DeleteFunc(slices.Clone(r.members), func(pr *progress) bool { return pr.catchUp != r })
	p.forget(r)
	_, lost := errors.AsType[*source.PositionError](err)
	switch {
	case p.ending != nil || errors.Is(err, errWidened) || errors.Is(err, errCaughtUp):
	case err != nil && !lost && !errors.Is(err, source.ErrStreamsChanged):
		p.finish(err)
	case !isMain:
		p.retryCatchUp(r, left, err)
	case err == nil:
		p.sourceEnded = true
	default:
		if r.messages > 0 || !lost {
			p.fruitless = 0
		}
		p.fruitless++
		if p.fruitless > 3 {
			p.finish(err)
		} else {
			p.reopen()
		}
	}
}

// forget leaves the tables of a read that has ended where it has got them.
func (p *pipeline) forget(r *read) {
	p.dropOpenTransactions(r)
	if r == p.main {
		p.main = nil
	}
	p.catchUps = slices.DeleteFunc(p.catchUps, func(other *read) bool { return other == r })
	p.laggards = true
	for _, pr := range slices.Clone(r.members) { // hold takes each out
		if pr.catchUp == r {
			p.hold(pr.feed)
			pr.unchecked = true
			p.wake(pr.feed)
		}
	}
}

// retryCatchUp stops the tables of a second read that has twice brought nothing. The others get another.
func (p *pipeline) retryCatchUp(r *read, members []*progress, err error) {
	for _, pr := range members {
		f := pr.feed
		if r.messages > 0 {
			f.fruitless = 0
		}
		f.fruitless++
		if f.fruitless > 2 {
			f.fruitless = 0
			p.stop(f, fmt.Errorf("it could not catch up: %w", cmp.Or(err, errors.New(pr.stream.name.Label()+" ends before what has been read of it"))), nil)
			p.scheduleRetry(f)
		}
	}
}
