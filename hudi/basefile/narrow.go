package basefile

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"io"

	"github.com/weir/weir/internal/hudi/parquet"
	"github.com/weir/weir/record"
)

var errFound = errors.New("a wanted row was found")

// Narrow returns the file with only the row groups that have a wanted row. It reads just the given columns.
func (f *File) Narrow(ctx context.Context, columns record.Schema, wanted func(record.Row) bool) (*File, error) {
	narrowed := *f
	narrowed.groups = nil
	for i, group := range f.groups {
		one := *f
		one.groups = f.groups[i : i+1]
		err := one.Scan(ctx, columns, func(row record.Row) error {
			if wanted(row) {
				return errFound
			}
			return nil
		})
		if errors.Is(err, errFound) {
			narrowed.groups = append(narrowed.groups, group)
		} else if err != nil {
			return nil, err
		}
	}
	return &narrowed, nil
}

// MayHold reports whether a record key passes the key range and the bloom filter in the footer of a file that
// [Open] has accepted. What the footer lacks, or has in a form other than [Writer]'s, rules out nothing.
func MayHold(source io.ReaderAt, size int64, key []byte) (bool, error) {
	footer, err := readFooter(source, size)
	if err != nil {
		return false, err
	}
	metadata := keyValues(footer)
	least := metadata[minKeyName]
	greatest := metadata[maxKeyName]
	if len(greatest) > 0 && (compareUTF16(key, least) < 0 || compareUTF16(key, greatest) > 0) {
		return false, nil
	}
	return bloomMayHold(metadata[bloomFilterName], key), nil
}

func keyValues(footer []byte) map[string][]byte {
	metadata := map[string][]byte{}
	r := parquet.NewThriftReader(footer)
	r.Struct(func(id int) {
		if id != 5 {
			return
		}
		r.List(func() {
			var name string
			r.Struct(func(id int) {
				switch id {
				case 1:
					name = string(r.Binary())
				case 2:
					metadata[name] = r.Binary()
				}
			})
		})
	})
	return metadata
}

// bloomMayHold makes a filter of the stored one's size with the key alone, and looks for its bits there.
func bloomMayHold(encoded, key []byte) bool {
	stored, err := base64.StdEncoding.AppendDecode(nil, encoded)
	if err != nil || len(stored) < bloomHeaderBytes+8 {
		return true
	}
	words := stored[bloomHeaderBytes:]
	probe := newBloomFilter(len(words))
	if 8*len(probe.words) != len(words) || string(stored[:bloomHeaderBytes]) != string(probe.appendHeader(nil)) {
		return true
	}
	probe.add(key)
	probe.flush()
	for i, word := range probe.words {
		if word&^binary.LittleEndian.Uint64(words[8*i:]) != 0 {
			return false
		}
	}
	return true
}
