package hudi

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/weir/weir/hudi/basefile"
	"github.com/weir/weir/hudi/fault"
	"github.com/weir/weir/hudi/logfile"
	"github.com/weir/weir/internal/hudi/merge"
	"github.com/weir/weir/internal/hudi/tableschema"
	"github.com/weir/weir/record"
)

// ScanOptions narrows a scan. The zero value gives every column of every row.
type ScanOptions struct {
	// Columns lists the wanted columns, if not those of [Snapshot.Schema]. A type may be wider than the table's.
	Columns record.Schema
	// Since keeps only the rows last changed by a commit after this instant time. Deletes do not show.
	Since string
	// Match, if set, keeps only the rows that it chooses.
	Match *Match
	// Only, if set, chooses the file slices to read.
	Only func(FileSlice) bool
	// Untouched, if set, is offered each row group of a base file whose rows are all in the result as they are stored.
	// Those of a group that it takes are not visited. It is for copying them, and is not called with Since or Match.
	Untouched func(basefile.RowGroup) (taken bool, err error)
	// MemoryBytes bounds what merging holds for the keys of one slice's logs, at about 50 bytes a key.
	// More keys than fit cost more passes over the slice. The default is 64 MiB. Beyond it a scan holds
	// one bit for each row, and one Parquet page and dictionary for each column. It reads ahead by a
	// quarter of this, up to 8 MiB, in the base file and as much in the logs.
	MemoryBytes int
}

// Scan calls visit with each row of the snapshot, one file slice after another. A missing or short
// file is reported before the first row. The row and all that it borrows are good until visit
// returns, and an error from visit ends the scan and is returned as it is.
func (s *Snapshot) Scan(ctx context.Context, options ScanOptions, visit func(record.Row) error) error {
	all, err := s.allSlices(ctx)
	if err != nil {
		return err
	}
	if options.Only != nil {
		all = slices.DeleteFunc(all, func(slice FileSlice) bool { return !options.Only(slice) })
	}
	return s.ScanSlices(ctx, all, options, func(_ int, row record.Row) error { return visit(row) })
}

// ScanSlice is [Snapshot.Scan] for one slice, which need not be its group's newest. The rows of the
// base file come first, and then those from logs.
func (s *Snapshot) ScanSlice(ctx context.Context, slice FileSlice, options ScanOptions, visit func(record.Row) error) error {
	return s.ScanSlices(ctx, []FileSlice{slice}, options, func(_ int, row record.Row) error { return visit(row) })
}

// scanner holds what the slices of one scan share.
type scanner struct {
	*Snapshot
	options ScanOptions
	// columns are the wanted ones, and then the commit time if the scan filters by it.
	columns record.Schema
	decoder logfile.Decoder
	merger  *merge.Merger
}

// ScanSlices is [Snapshot.ScanSlice] for several in turn, and gives each row with its slice's place among
// them. It fetches small slices side by side.
func (s *Snapshot) ScanSlices(ctx context.Context, all []FileSlice, options ScanOptions, visit func(int, record.Row) error) error {
	if options.Columns == nil {
		options.Columns = s.schema
	}
	options.MemoryBytes = cmp.Or(options.MemoryBytes, 64<<20)
	scan := scanner{Snapshot: s, options: options, columns: options.Columns}
	if options.Since != "" {
		if !s.table.Config.PopulatesMetaFields() {
			return fault.Unsupportedf("%s has no commit times in its rows, so it cannot tell which changed when", s.table.Folder.Location(""))
		}
		scan.columns = append(slices.Clip(scan.columns), s.schema[tableschema.CommitTime])
	}
	var wanted []FileSlice
	var places []int
	for place, slice := range all {
		if err := s.checkListing(slice); err != nil {
			return err
		}
		if options.Since == "" || len(slice.Logs) > 0 || slice.BaseInstant > options.Since {
			wanted = append(wanted, slice)
			places = append(places, place)
		}
	}
	readAhead := min(options.MemoryBytes/4, readAheadMax)
	scan.decoder.ReadBytes = readAhead
	for slice, err := range s.openEach(ctx, wanted, int64(readAhead)) {
		if err != nil {
			return err
		}
		fromFolder, err := s.folderValues(slice.Partition, options.Columns)
		if err != nil {
			return err
		}
		var visitErr error
		err = scan.slice(ctx, slice, func(row record.Row) error {
			if options.Since != "" && string(row[len(row)-1].Bytes()) <= options.Since {
				return nil
			}
			for place, value := range fromFolder {
				row[place] = value
			}
			visitErr = visit(places[0], row[:len(options.Columns)])
			return visitErr
		})
		if err != nil {
			return cmp.Or(visitErr, err)
		}
		places = places[1:]
	}
	return nil
}

func (s *scanner) slice(ctx context.Context, slice *openSlice, visit func(record.Row) error) error {
	source := sliceSource{s, *slice}
	if s.options.Match != nil {
		return s.matching(ctx, source, visit)
	}
	if s.options.Untouched != nil && slice.base != nil && s.options.Since == "" && len(s.droppedColumns()) == 0 {
		return s.offering(ctx, source, visit)
	}
	return s.merge(ctx, source, len(slice.logs) > 0, visit)
}

func (s *scanner) merge(ctx context.Context, source merge.Source, hasLogs bool, visit func(record.Row) error) error {
	if !hasLogs {
		return source.Base(ctx, s.columns, visit)
	}
	if err := s.prepareMerger(); err != nil {
		return err
	}
	return s.merger.Merge(ctx, source, s.columns, visit)
}

func (s *scanner) prepareMerger() (err error) {
	if s.merger == nil {
		s.merger, err = merge.New(s.table.Config, s.schema, s.options.MemoryBytes)
	}
	if err != nil {
		return fmt.Errorf("%s: %w; compact the table, or use Hudi's own reader", s.table.Folder.Location(""), err)
	}
	return nil
}

// offering is merge for a scan with [ScanOptions.Untouched].
func (s *scanner) offering(ctx context.Context, source sliceSource, visit func(record.Row) error) error {
	name := source.FileSlice.Base.Path
	if len(source.logs) == 0 {
		return s.inFile(name, source.base.ScanOffering(ctx, s.columns, s.options.Untouched, visit))
	}
	if err := s.prepareMerger(); err != nil {
		return err
	}
	outcome, err := s.merger.Decide(ctx, source)
	if err != nil {
		return err
	}
	var next, place int64 // of the next row group's first row, and of the next row
	err = source.base.ScanOffering(ctx, s.columns, func(group basefile.RowGroup) (bool, error) {
		place = next
		next += group.NumRows()
		for at := place; at < next; at++ {
			if !outcome.KeepsBase(at) {
				return false, nil
			}
		}
		return s.options.Untouched(group)
	}, func(row record.Row) error {
		place++
		if !outcome.KeepsBase(place - 1) {
			return nil
		}
		return visit(row)
	})
	if err != nil {
		return s.inFile(name, err)
	}
	return outcome.Logs(ctx, source, s.columns, visit)
}

// sliceSource is a file slice as a [merge.Source].
type sliceSource struct {
	*scanner
	openSlice
}

func (s sliceSource) Base(ctx context.Context, columns record.Schema, visit func(record.Row) error) error {
	if s.base == nil {
		return nil
	}
	return s.inFile(s.FileSlice.Base.Path, s.base.Scan(ctx, columns, visit))
}

func (s sliceSource) Logs(ctx context.Context, columns record.Schema, visit func(record.Row) error, deleted func(logfile.Delete) error) error {
	for _, log := range s.logs {
		err := s.withLog(ctx, log, func(file io.ReaderAt) (err error) {
			for _, block := range log.blocks {
				switch {
				case block.Partial:
					err = fault.Unsupportedf("a log block of partial updates is not supported; compact the table first")
				case block.Type != logfile.DeleteBlock:
					err = s.decoder.Records(ctx, file, block, columns, visit)
				case deleted != nil:
					err = s.decoder.Deletes(ctx, file, block, deleted)
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
