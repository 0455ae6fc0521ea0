package table

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	"github.com/weir/weir/hudi/timeline"
	"github.com/weir/weir/internal/hudi/writer"
	"github.com/weir/weir/internal/ingest/mapping"
)

// ChangeOverhead is what a buffered change takes beyond its bytes: its header, and at its commit a
// [writer.Change] and a share of the table that finds each key's last change.
const ChangeOverhead = 80

// Dirty reports whether there is something to commit.
func (t *Table) Dirty() bool { return t.buffer != nil }

// Touch has the next commit store the state, even if no row changes. A table that does not exist has no commit.
func (t *Table) Touch() {
	if t.buffer == nil && t.Exists() {
		t.buffer = new(buffer)
	}
}

// Append buffers a copy of a change, which is encoded for the target's schema.
func (t *Table) Append(bucket writer.Bucket, change writer.Change) {
	t.Touch()
	t.buffer.append(bucket, change)
}

// Advance sets the positions that the next commit holds. It leaves the other streams' as they are.
func (t *Table) Advance(positions Positions) {
	if t.State.Positions == nil {
		t.State.Positions = Positions{}
	}
	maps.Copy(t.State.Positions, positions)
}

// Describe returns the table as a commit with that schema leaves it.
func (t *Table) Describe(schema *mapping.Schema) (*writer.Table, error) {
	history := schema.History
	t.State.Blank = !schema.HasColumns()
	if t.State.Blank {
		schema = t.filed // Hudi has no table without columns
	}
	t.filed = schema
	t.State.Database = t.Target.Name.Database
	t.State.Table = t.Target.Name.Table
	schema.StoreIn(&t.State)
	t.State.History = history
	described := &writer.Table{
		Database: t.State.Database, Name: t.State.Table, Schema: schema.WithOrdering(), CopyOnWrite: t.Target.CopyOnWrite, Version: t.Target.Version,
	}
	_, described.Key = schema.Names(schema.Key)
	_, described.PartitionFields = schema.Names(schema.Partition)
	var err error
	described.Extra, err = t.State.Extra()
	return described, err
}

// Commit is a table's changes and its state, ready to be written while the next ones are buffered.
type Commit struct {
	// Changes counts those that it holds.
	Changes int

	table     *Table
	writer    *writer.Writer
	described *writer.Table
	buffer    *buffer
	positions Positions
	err       error
}

// Seal takes the buffered changes. It returns nil if there is nothing to commit.
func (t *Table) Seal() *Commit {
	if t.buffer == nil {
		return nil
	}
	c := &Commit{Changes: t.buffer.count, table: t, writer: t.writer, buffer: t.buffer, positions: maps.Clone(t.State.Positions)}
	c.described, c.err = t.Describe(t.Target.Schema())
	t.buffer = nil
	return c
}

// Write makes the commit, if there is one. A table's commits must be written in the order in which they were sealed.
func (c *Commit) Write(ctx context.Context) error {
	if c == nil {
		return nil
	} else if c.err != nil {
		return c.err
	}
	t := c.table
	places := 1
	if t.Target.CopyOnWrite || len(c.described.Key) == 0 {
		places = storagePlaces / baseFileCommits
	}
	err := t.host.gate.Do(ctx, places, func() error {
		defer t.host.writing.Add(-1)
		c.described.MemoryBytes = t.host.MergeBytes() / min(t.host.writing.Add(1), baseFileCommits)
		return c.writer.Upsert(ctx, c.described, c.buffer.byBucket())
	})
	c.buffer = nil
	if err != nil {
		return fmt.Errorf("commit table %s: %w", t.Target.Name, err)
	}
	t.committed(c.writer, c.positions, 1)
	return nil
}

// Flush commits what is buffered.
func (t *Table) Flush(ctx context.Context) error { return t.Seal().Write(ctx) }

// Wrote takes note of that many commits which the caller has made through [Table.Writer], with the present state.
func (t *Table) Wrote(commits int64) { t.committed(t.writer, maps.Clone(t.State.Positions), commits) }

func (t *Table) committed(w *writer.Writer, positions Positions, commits int64) {
	instant, _ := w.Head()
	t.head.Store(&Head{Instant: instant, Positions: positions})
	t.host.commits.Add(commits)
}

// published follows each instant: a commit, a rewrite, a compaction or a clean.
func (t *Table) published(event writer.Committed) {
	t.logger.Debug("committed", "instant", event.Instant.Time, "action", event.Instant.Action, "added", len(event.Added), "removed", len(event.Removed))
	if event.Instant.Action != timeline.Clean { // which changes no row
		t.publisher.noteCommit()
	}
	t.tell()
}

// Announce tells the table's Iceberg view, and [Options.Committed], that it may have changed.
func (t *Table) Announce() {
	t.publisher.noteCommit()
	t.tell()
}

func (t *Table) tell() {
	if tell := t.host.Committed; tell != nil {
		name := cmp.Or(t.Target.LakeName, t.Target.Name)
		tell(name.Database, name.Table, t.Folder)
	}
}
