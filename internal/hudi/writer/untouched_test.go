package writer_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/weir/weir/hudi"
	"github.com/weir/weir/internal/hudi/avro"
	"github.com/weir/weir/internal/hudi/tableschema"
	"github.com/weir/weir/internal/hudi/writer"
	"github.com/weir/weir/internal/hudi/writer/writertest"
	"github.com/weir/weir/record"
	"github.com/weir/weir/storage/mem"
)

// noteChunks returns the column note of each row group, as it is stored.
func noteChunks(t *testing.T, store *mem.Store, name string) (chunks []string) {
	data, err := tableIn(store).ReadFile(t.Context(), name)
	check(t, err)
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
	check(t, err)
	for _, group := range file.Metadata().RowGroups {
		note := group.Columns[tableschema.MetaColumns+writertest.Schema.Index("note")].MetaData
		chunks = append(chunks, string(data[note.DataPageOffset:][:note.TotalCompressedSize]))
	}
	return chunks
}

// Each round changes a few rows, some of them with an ordering value that loses, and adds others.
func TestCompactionKeepsUntouchedRowGroups(t *testing.T) {
	t.Parallel()
	const rounds, firstRows = 25, 6000
	random := rand.New(rand.NewPCG(7, 8))
	store := mem.New()
	w := takeOver(t, store)
	want := map[string]string{}
	var before []string
	rows := 0
	for round := 1; round <= rounds; round++ {
		var changes []writer.Change
		change := func(n int, ordering int64, deletes bool) {
			id := []byte(strconv.Itoa(n))
			note := fmt.Sprint("note ", random.Uint64())
			one := writer.Change{Data: id, KeyBytes: int32(len(id)), Ordering: ordering}
			switch {
			case deletes:
				delete(want, string(id))
			case ordering > 0:
				want[string(id)] = note
				fallthrough
			default:
				one.Data = avro.AppendRow(id, writertest.Schema[1:], record.Row{record.BytesValue(id), record.BytesValue([]byte(note)), {}, {}, {}})
			}
			changes = append(changes, one)
		}
		if round > 1 {
			change(1, 0, false)
			change(2+random.IntN(rows-2), int64(round), false)
			change(2+random.IntN(rows-2), int64(round), true)
		}
		for end := max(rows+random.IntN(200), firstRows); rows < end; rows++ {
			change(rows, int64(round), false)
		}
		check(t, w.Upsert(t.Context(), upserts(mergeOnRead, 1).Table(1), map[writer.Bucket][]writer.Change{{}: changes}))
		maintain(t, w, writer.Policy{Force: true, MemoryBytes: 256 << 10})

		table, err := hudi.Open(t.Context(), tableIn(store))
		check(t, err)
		snapshot, err := table.Snapshot(t.Context(), hudi.SnapshotOptions{})
		check(t, err)
		current, err := snapshot.Slices(t.Context(), "")
		check(t, err)
		got := map[string]string{}
		count := 0
		check(t, snapshot.Scan(t.Context(), hudi.ScanOptions{}, func(row record.Row) error {
			count++
			got[string(row[tableschema.RecordKey].Bytes())] = string(row[snapshot.Schema().Index("note")].Bytes())
			if name := string(row[tableschema.FileName].Bytes()); name != current[0].Base.Path {
				return fmt.Errorf("a row of %s names the file %s", current[0].Base.Path, name)
			}
			return nil
		}))
		if !maps.Equal(got, want) || count != len(want) {
			t.Fatalf("round %d: the base file has %d rows that are not the %d wanted", round, count, len(want))
		}
		after := noteChunks(t, store, current[0].Base.Path)
		lost := slices.DeleteFunc(before, func(chunk string) bool { return slices.Contains(after, chunk) })
		if len(lost) > 6 || len(after) < 15 || len(after) > rows/100 {
			t.Fatalf("round %d: %d row groups were written anew, and %d rows are in %d", round, len(lost), rows, len(after))
		}
		before = after
	}
	wantHealthy(t, store)
}
