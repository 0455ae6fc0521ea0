package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/change"
	"github.com/weir/weir/source"
)

// existingWait is how long a broker may take over records that are known to exist. It answers as soon as it has them, but
// before Kafka 3.8 it breaks off a read from tiered storage when the wait is over.
const existingWait = 5 * time.Second

// fetch is a request for one partition's records, and then its answer.
type fetch struct {
	topic     *topic
	partition int32
	offset    int64
	exists    bool // the partition is known to reach past offset
	// decoder, if set, splits the records, and stamped says that they will meet another partition's.
	decoder *decoder
	stamped bool

	fetchResult
}

type fetchResult struct {
	err      error
	answered bool // a broker that throttles leaves the partitions out
	throttle time.Duration
	// crowdedOut says that a partition before this one gave records, and may have left no room.
	crowdedOut bool

	messages     []source.Message
	stamps       []change.Stamp // of the messages, if they are stamped
	records      int64
	next         int64 // past the messages and any aborted records
	committedEnd int64
	compacted    bool // offsets are absent, and no aborted transaction explains it
	byID         bool // the broker has checked the topic's id
	wireBytes    int
	plainBytes   int
	// The headers of the first record batch, and of a last one that the broker has cut off.
	firstHeader, cutHeader string
}

func (f *fetch) leader() int32 { return f.topic.leaders[f.partition] }

func (f *fetch) failure(cause error) error {
	return fmt.Errorf("topic %s, partition %d, offset %d: %w", f.topic.name, f.partition, f.offset, cause)
}

var errThrottled = errors.New("the broker throttles this client")

// withheld is the error for a fetch that got nothing, although there are records.
func (f *fetch) withheld() error {
	if f.throttle > 0 {
		return f.failure(fmt.Errorf("%w (by %s) and gives no records: raise consumer_byte_rate for this user or the client id weir", errThrottled, f.throttle))
	}
	return f.failure(fmt.Errorf("broker %d gives no records, although it has them: see its log", f.leader()))
}

func firstError(fetches []*fetch) error {
	for _, f := range fetches {
		if f.err != nil {
			return f.err
		}
	}
	return nil
}

// fetchLimits counts bytes as they are on the wire. A broker passes them for the first partition
// that has anything, so that a large batch cannot block a reader.
type fetchLimits struct {
	partitionBytes int
	answerBytes    int           // from one broker
	totalBytes     int           // from all
	idleWait       time.Duration // at a broker that is not known to have anything
}

// fetchAll asks each leader at once.
func (s *Source) fetchAll(ctx context.Context, fetches []*fetch, limits fetchLimits) {
	byLeader := map[int32][]*fetch{}
	for _, f := range fetches {
		f.fetchResult = fetchResult{next: f.offset}
		byLeader[f.leader()] = append(byLeader[f.leader()], f)
	}
	limits.answerBytes = min(limits.answerBytes, limits.totalBytes/max(len(byLeader), 1))
	var group sync.WaitGroup
	for leader, own := range byLeader {
		group.Go(func() {
			if err := s.fetchFrom(ctx, leader, own, limits); err != nil {
				for _, f := range own {
					f.err = fmt.Errorf("broker %d: %w", leader, err)
				}
			}
		})
	}
	group.Wait()
}

// fetchByName is a request in the last version that names its topics. A cluster in mid-upgrade offers later ones,
// which take ids, before its topics have any.
type fetchByName struct{ *kmsg.FetchRequest }

func (fetchByName) MaxVersion() int16 { return 12 }

func fetchRequest(fetches []*fetch, limits fetchLimits) kmsg.Request {
	request := kmsg.NewPtrFetchRequest()
	request.MinBytes = 1
	request.MaxBytes = int32(limits.answerBytes)
	request.MaxWaitMillis = int32(limits.idleWait.Milliseconds())
	request.IsolationLevel = readCommitted
	for _, f := range fetches {
		at := slices.IndexFunc(request.Topics, func(t kmsg.FetchRequestTopic) bool { return t.Topic == f.topic.name })
		if at < 0 {
			at = len(request.Topics)
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: f.topic.name, TopicID: f.topic.id})
		}
		asked := kmsg.NewFetchRequestTopicPartition()
		asked.Partition = f.partition
		asked.FetchOffset = f.offset
		asked.PartitionMaxBytes = int32(limits.partitionBytes)
		request.Topics[at].Partitions = append(request.Topics[at].Partitions, asked)
		if f.exists {
			request.MaxWaitMillis = int32(existingWait.Milliseconds())
		}
	}
	if slices.ContainsFunc(fetches, func(f *fetch) bool { return !f.topic.hasID() }) {
		return fetchByName{request}
	}
	return request
}

// fetchFrom returns an error that concerns the whole request, and leaves a partition's own in its fetch.
func (s *Source) fetchFrom(ctx context.Context, leader int32, fetches []*fetch, limits fetchLimits) error {
	reply, err := s.client.Broker(int(leader)).Request(ctx, fetchRequest(fetches, limits))
	if err != nil {
		return err
	}
	response := reply.(*kmsg.FetchResponse)
	if response.Version < oldestFetchVersion {
		return s.tooOld()
	}
	for _, f := range fetches {
		f.throttle = time.Duration(response.ThrottleMillis) * time.Millisecond
	}
	served := false
	for _, t := range response.Topics {
		for i, p := range t.Partitions {
			// Newer brokers answer with the topic's id in place of its name.
			at := slices.IndexFunc(fetches, func(f *fetch) bool {
				return f.partition == p.Partition && (f.topic.name == t.Topic || t.Topic == "" && f.topic.id == t.TopicID)
			})
			if at < 0 {
				continue
			}
			f := fetches[at]
			f.byID = t.Topic == ""
			f.crowdedOut = served
			served = served || len(p.RecordBatches) > 0
			if err := s.unpack(f, &t.Partitions[i]); err != nil {
				f.err = f.failure(err)
			}
		}
	}
	return kerr.ErrorForCode(response.ErrorCode)
}

// fetchSome fetches a few records that are known to exist, and fails unless at least one partition gives any.
func (s *Source) fetchSome(ctx context.Context, fetches []*fetch, partitionBytes int) error {
	for _, f := range fetches {
		f.exists = true
	}
	for answerBytes := firstAnswerBytes; ; answerBytes = max(answerBytes/2, 1) {
		s.fetchAll(ctx, fetches, fetchLimits{partitionBytes: partitionBytes, answerBytes: answerBytes, totalBytes: 1 << 20})
		if err := firstError(fetches); err != nil || slices.ContainsFunc(fetches, func(f *fetch) bool { return f.next > f.offset }) {
			return err
		}
		// A throttle is waited out here, since the records that this fetch is to confirm have used up the quota.
		f := slices.MaxFunc(fetches, func(a, b *fetch) int { return cmp.Compare(a.throttle, b.throttle) })
		giveUp, _ := ctx.Deadline()
		if f.throttle == 0 || time.Until(giveUp) < 2*f.throttle {
			return f.withheld()
		}
	}
}

// lookedUp is the record at one offset. Where there is none, the message is zero.
type lookedUp struct {
	source.Message
	found     bool
	compacted bool // rather than aborted
}

// recordsAt returns the record at exactly the given offset of each partition.
func (s *Source) recordsAt(ctx context.Context, t *topic, offsets map[int32]int64) (map[int32]lookedUp, error) {
	var open []*fetch
	for partition, offset := range offsets {
		open = append(open, &fetch{topic: t, partition: partition, offset: offset})
	}
	records := map[int32]lookedUp{}
	for len(open) > 0 {
		if err := s.fetchSome(ctx, open, 32<<10); err != nil {
			return nil, err
		}
		for _, f := range open {
			records[f.partition] = lookedUp{compacted: f.compacted}
			if len(f.messages) > 0 && f.messages[0].Offset == f.offset {
				m := f.messages[0]
				m.Value = slices.Clone(m.Value)
				records[f.partition] = lookedUp{Message: m, found: true}
			}
		}
		open = slices.DeleteFunc(open, func(f *fetch) bool { return f.next > f.offset })
	}
	return records, nil
}
