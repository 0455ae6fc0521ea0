package writer_test

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/hudi/avro"
	"github.com/weir/weir/internal/hudi/writer"
	"github.com/weir/weir/internal/hudi/writer/writertest"
	"github.com/weir/weir/internal/testkit/bubble"
	"github.com/weir/weir/record"
	"github.com/weir/weir/storage/mem"
)

// putNoise commits rows to one bucket, each with a note that does not compress.
func putNoise(t *testing.T, w *writer.Writer, bucket, rows, noteBytes int) {
	t.Helper()
	random := rand.NewChaCha8([32]byte{})
	note := make([]byte, noteBytes)
	var changes []writer.Change
	for n := range rows {
		_, _ = random.Read(note) // it cannot fail
		id := []byte(strconv.Itoa(bucket*1e6 + n))
		row := record.Row{record.BytesValue(id), record.BytesValue(note), {}, {}, {}}
		changes = append(changes, writer.Change{Data: avro.AppendRow(id, writertest.Schema[1:], row), KeyBytes: int32(len(id))})
	}
	check(t, w.Upsert(t.Context(), upserts(mergeOnRead, 1).Table(1), map[writer.Bucket][]writer.Change{{Number: bucket}: changes}))
}

func TestCostDecidesCompaction(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		const large, small = 0, 1
		store := mem.New()
		w := takeOver(t, store)
		putNoise(t, w, large, 30, 1<<20)
		putNoise(t, w, small, 1, 1)
		maintain(t, w, writer.Policy{Force: true})
		defaults := writer.Policy{RetainCommits: 1000}
		want := func(p writer.Policy, limit, dueIn time.Duration) {
			t.Helper()
			status, err := writer.Inspect(t.Context(), tableIn(store))
			check(t, err)
			if got := w.Freshness(p); got.Limit != limit || got.Limit != status.Freshness(p).Limit {
				t.Errorf("the freshness is %v, and %v by the fence; want %v", got.Limit, status.Freshness(p).Limit, limit)
			}
			if got := time.Until(w.NextDue(p)); got != dueIn || !status.NextDue(p).Equal(w.NextDue(p)) {
				t.Errorf("compaction is due in %v, and %v by the fence; want %v", got, time.Until(status.NextDue(p)), dueIn)
			}
		}
		putNoise(t, w, small, 1, 1)
		want(defaults, 10*time.Minute, 8*time.Minute)
		putNoise(t, w, large, 1, 1)
		want(defaults, 22*time.Minute, 20*time.Minute-time.Second)
		want(writer.Policy{Freshness: 5 * time.Minute}, 5*time.Minute, 4*time.Minute)

		// The small group's twentieth log brings its turn alone, and the large one's rows keep their deadline.
		for range 18 {
			putNoise(t, w, small, 1, 1)
		}
		if writertest.Due(w, defaults) || !writertest.Due(w, writer.Policy{CompactAfter: 20}) {
			t.Error("after 20 commits and 19 logs, want only a count of commits to make compaction due")
		}
		putNoise(t, w, small, 1, 1)
		if writertest.Due(w, writer.Policy{CompactAfter: 100}) {
			t.Error("a count of commits does not replace the count of logs")
		}
		if report := maintain(t, w, defaults); report.GroupsCompacted != 1 || report.RowsWritten != 1 {
			t.Errorf("want the small group compacted, got %+v", report)
		}
		w = takeOver(t, store)
		want(defaults, 22*time.Minute, 20*time.Minute-time.Second)

		time.Sleep(20 * time.Minute)
		if report := maintain(t, w, defaults); report.GroupsCompacted != 1 || report.RowsWritten != 30 || !w.Freshness(defaults).Deadline.IsZero() {
			t.Errorf("want the large group compacted and nothing waiting, got %+v", report)
		}
	})
}

// Compaction reads only the commits since its slices began, and must still notice that one of them is gone.
func TestALostCommitIsNeverCompactedAway(t *testing.T) {
	t.Parallel()
	for lost := 3; lost <= 4; lost++ {
		store := mem.New()
		script := upserts(mergeOnRead, 5)
		w := takeOver(t, store)
		check(t, script.Run(t.Context(), w, 2, writer.Policy{CompactAfter: 2}))
		check(t, script.Run(t.Context(), w, lost, onlyCommits))
		instant, _ := w.Head()
		check(t, script.Run(t.Context(), w, 5, onlyCommits))
		check(t, tableIn(store).RemoveFiles(t.Context(), filesWith(t, store, ".hoodie/"+instant+".deltacommit")...))
		if _, err := w.Maintain(t.Context(), eager); !writer.Refused(err) || !strings.Contains(err.Error(), "was deleted from the timeline") {
			t.Errorf("without commit %d, compaction gave %v", lost, err)
		}
	}
}

func TestCatchingUpPutsCompactionOffForAWhile(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		w := takeOver(t, mem.New())
		catchingUp := writer.Policy{CatchingUp: true, RetainCommits: 1000}
		for logs := 1; logs <= 40; logs++ {
			putNoise(t, w, 0, 1, 1)
			if writertest.Due(w, catchingUp) != (logs == 40) || writertest.Due(w, writer.Policy{RetainCommits: 1000}) != (logs >= 20) {
				t.Errorf("with %d logs, compaction is due at %v", logs, w.NextDue(catchingUp))
			}
		}
		maintain(t, w, catchingUp)
		putNoise(t, w, 0, 1, 1)
		if got := time.Until(w.NextDue(catchingUp)); got != 8*time.Minute {
			t.Errorf("the freshness makes compaction due in %v", got)
		}
	})
}
