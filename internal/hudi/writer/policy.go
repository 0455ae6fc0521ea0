package writer

import (
	"cmp"
	"time"
)

// Policy says when a table is compacted, cleaned and archived. The zero value holds the defaults.
type Policy struct {
	// CompactAfter is the number of commits that makes compaction due. More means less rewriting, and
	// slower snapshot reads. By default a file group is due when its logs burden readers.
	CompactAfter int
	// Freshness is the longest that a committed row stays hidden from readers of base files alone.
	// Compaction is due when four fifths of it have passed. By default it is from 10 minutes to
	// an hour, by the size of the files to rewrite.
	Freshness time.Duration
	// CatchingUp lets logs grow to twice what burdens readers, since a compaction would soon have to be repeated.
	CatchingUp bool
	// NoCompaction leaves out compaction and the merging of small files.
	NoCompaction bool
	// Cleaning keeps the snapshots of the last RetainCommits commits. It also keeps those that were
	// the newest within RetainFor, since a query may still be reading them, but for that reason no
	// more than 100, or 30 of a copy-on-write table. The defaults are 10 and 30 minutes. A negative
	// RetainFor keeps by count alone.
	RetainCommits int
	RetainFor     time.Duration
	// Archiving begins above ArchiveMax commits in the active timeline, and leaves ArchiveMin, or all
	// that cleaning retains. The defaults are 20 and 30.
	ArchiveMin, ArchiveMax int
	// TargetFileBytes is the size up to which an append-only table's files are merged. The default is 120 MiB.
	TargetFileBytes int64
	// BucketBytes is the size of base file for which a number of buckets is chosen. The default is 256 MiB.
	BucketBytes int64
	// Executor runs the tasks of compaction and merging. If it is nil they run in turn, each with
	// MemoryBytes, by default 64 MiB.
	Executor    Executor
	MemoryBytes int64
	// Force does now whatever there is to do. It retains no less.
	Force bool
}

const defaultMemoryBytes = 64 << 20

func (p Policy) executor() Executor { return p.Executor.orInTurn(p.MemoryBytes) }

// WithDefaults returns the policy that is in effect.
func (p Policy) WithDefaults() Policy {
	p.RetainCommits = max(cmp.Or(p.RetainCommits, 10), 1)
	p.RetainFor = cmp.Or(p.RetainFor, 30*time.Minute)
	p.ArchiveMin = max(cmp.Or(p.ArchiveMin, min(20, cmp.Or(p.ArchiveMax, 20))), 1)
	p.ArchiveMax = max(cmp.Or(p.ArchiveMax, p.ArchiveMin+10), p.ArchiveMin)
	p.TargetFileBytes = cmp.Or(p.TargetFileBytes, 120<<20)
	p.BucketBytes = cmp.Or(p.BucketBytes, 256<<20)
	p.MemoryBytes = cmp.Or(p.MemoryBytes, defaultMemoryBytes)
	return p
}

// Report counts what [Writer.Maintain] did.
type Report struct {
	// GroupsCompacted counts the base files that compaction wrote, and RowsWritten their rows and those of merged files.
	GroupsCompacted int   `json:"groups_compacted"`
	RowsWritten     int64 `json:"rows_written"`
	// FilesMerged counts the small files of an append-only table that larger ones replaced.
	FilesMerged      int `json:"files_merged"`
	FilesCleaned     int `json:"files_cleaned"`
	InstantsArchived int `json:"instants_archived"`
}
