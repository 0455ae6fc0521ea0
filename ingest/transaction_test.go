package ingest_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/ingest"
	"github.com/weir/weir/internal/testkit/bubble"
	"github.com/weir/weir/source"
	"github.com/weir/weir/source/file"
	"github.com/weir/weir/storage"
	"github.com/weir/weir/storage/faulty"
)

// transactional makes a transaction of every so many messages, and sends them three to a batch.
type transactional struct {
	source.Source
	size int64
	// breakAt, if set, is the offset at which the source fails.
	breakAt int64
	// storeDelay is how long each call for a table takes.
	storeDelay time.Duration
}

var errBroken = errors.New("the source broke")

func (s transactional) Read(ctx context.Context, opts source.ReadOptions, deliver func(source.Batch) error) error {
	for _, from := range opts.From {
		if from.Partitions[0].Next%s.size > 0 {
			time.Sleep(100 * time.Millisecond) // so that a second read gets there first, with the transaction's beginning
		}
	}
	return s.Source.Read(ctx, opts, func(batch source.Batch) error {
		for messages := range slices.Chunk(batch.Messages, 3) {
			time.Sleep(time.Millisecond)
			for i := range messages {
				messages[i].Transaction = 1 + messages[i].Offset/s.size
				messages[i].Continues = (messages[i].Offset+1)%s.size > 0
			}
			if s.breakAt > 0 && messages[0].Offset >= s.breakAt {
				return errBroken
			} else if err := deliver(source.Batch{Stream: batch.Stream, Messages: messages}); err != nil {
				return err
			}
		}
		return nil
	})
}

// sizesCommitted returns how many rows the table of items had after each commit.
func (l *lake) sizesCommitted(src transactional) (sizes []int, err error) {
	var mu sync.Mutex
	l.opts.Committed = func(_, table string, _ storage.Folder) {
		mu.Lock()
		defer mu.Unlock()
		if table == "items" {
			sizes = append(sizes, len(l.rows(table)))
		}
	}
	src.Source = must(file.Open(l.input))
	_, err = ingest.Run(l.Context(), src, l.through(func(call faulty.Call, do func() error) error {
		if callsTo("shop.db/")(call) {
			time.Sleep(src.storeDelay)
		}
		return do()
	}), l.opts)
	return sizes, err
}

func TestCommitsHoldWholeTransactions(t *testing.T) {
	// On a slow store, the source breaks while all its messages still wait for their tables.
	for _, delay := range []time.Duration{0, 20 * time.Millisecond} {
		bubble.Test(t, func(t *testing.T) {
			l := newLake(t)
			l.opts.CommitRows = 4
			for id := range 60 {
				l.append(items.insert(id, "a"), users.insert(id, "b"))
			}
			before, err := l.sizesCommitted(transactional{size: 20, breakAt: 71, storeDelay: delay})
			wantError(t, err, errBroken.Error())
			after, err := l.sizesCommitted(transactional{size: 20})
			sizes := slices.Concat(before, after)
			if err != nil || len(slices.Compact(slices.Clone(sizes))) < 2 || sizes[len(sizes)-1] != 60 || slices.ContainsFunc(sizes, func(n int) bool { return n%10 > 0 }) {
				t.Errorf("each transaction has 10 rows, and the commits left %v and then %v: %v", before, after, err)
			}
		})
	}
}

func TestATransactionThatOutgrowsMemoryIsCommittedInParts(t *testing.T) {
	l := newLake(t)
	l.opts.MemoryBytes = 16 << 20
	wide := tableOf("items", "*id int", "name text")
	var messages []string
	for id := range 100 {
		messages = append(messages, wide.insert(id, strings.Repeat("x", 60_000)))
	}
	l.append(messages...)
	if sizes, err := l.sizesCommitted(transactional{size: 100}); err != nil || sizes[0] == 100 || sizes[len(sizes)-1] != 100 {
		t.Errorf("the commits left %v rows: %v", sizes, err)
	}
}
