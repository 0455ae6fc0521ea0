package ingest_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/testkit/tabletest"
	"github.com/weir/weir/source"
)

// capture is what a real Debezium or Canal sent, and what MySQL held at its end.
type capture struct {
	// lines are as a file has them, and records as Kafka had them.
	lines   []string
	records []*kgo.Record
	Tables  map[string][]map[string]any
	Differs []difference
}

// difference is a cell, or with no column a row, in which the stream itself is wrong.
type difference struct {
	Table, Column string
	Key           map[string]any
	Stream        any
}

func decodeJSON(text []byte, into any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	must(0, decoder.Decode(into))
}

func linesOf(path string) []string {
	return strings.Split(strings.TrimSuffix(string(must(os.ReadFile(path))), "\n"), "\n")
}

func readCapture(name string) *capture {
	dir := filepath.Join("../testdata/source-cases", name)
	c := new(capture)
	decodeJSON(must(os.ReadFile(filepath.Join(dir, "want.json"))), c)
	if name == "canal-protobuf" {
		c.lines = linesOf(filepath.Join(dir, "input.b64"))
		for _, line := range c.lines {
			c.records = append(c.records, &kgo.Record{Topic: "canal", Value: must(base64.StdEncoding.DecodeString(line))})
		}
		return c
	}
	c.lines = linesOf(filepath.Join(dir, "input.jsonl"))
	for i, line := range linesOf(filepath.Join(dir, "records.jsonl")) {
		var sent struct {
			Topic string
			Key   json.RawMessage
		}
		decodeJSON([]byte(line), &sent)
		record := &kgo.Record{Topic: sent.Topic, Key: sent.Key, Value: []byte(c.lines[i])}
		if string(sent.Key) == "null" {
			record.Key = nil
		}
		c.records = append(c.records, record)
	}
	return c
}

func (d *difference) concerns(table string, row map[string]any) bool {
	return d.Table == table && fmt.Sprint(d.Key["id"]) == fmt.Sprint(row["id"])
}

// undone reports whether weir can tell what MySQL has: a BIGINT UNSIGNED is never negative, and a YEAR never 1900.
func (d *difference) undone() bool { return d.Column == "bu" || fmt.Sprint(d.Stream) == "1900" }

// wantCapture compares some of a capture's tables, or all, with what the stream allows of MySQL's rows.
func (l *lake) wantCapture(c *capture, only ...string) {
	l.Helper()
	for name, rows := range c.Tables {
		if len(only) > 0 && !slices.Contains(only, name) {
			continue
		}
		var got, want []byte
		for _, row := range rows {
			row = maps.Clone(row)
			for _, d := range c.Differs {
				if d.concerns(name, row) && d.Column != "" && !d.undone() {
					row[d.Column] = d.Stream
				}
			}
			want = append(append(want, must(json.Marshal(row))...), '\n')
		}
		for line := range bytes.Lines(l.jsonRows(strings.Replace(name, ".", ".db/", 1))) {
			var row map[string]any
			decodeJSON(line, &row)
			if !slices.ContainsFunc(c.Differs, func(d difference) bool { return d.Column == "" && d.concerns(name, row) }) {
				got = append(got, line...)
			}
		}
		tabletest.SameRows(l.T, got, want)
	}
	for _, letter := range l.letters() {
		l.Errorf("%s is a dead letter: %s", letter.Position, letter.Cause)
	}
}

// newDebeziumBroker reads every topic of the connector weir.
func newDebeziumBroker(l *lake) *broker {
	b := newBroker(l, 1)
	b.config.Topics = nil
	b.config.TopicPattern = regexp.MustCompile(`^weir\b`)
	return b
}

// produce spreads records over that many partitions by their keys, as Debezium does, but for its DDL.
func (b *broker) produce(partitions int32, records ...*kgo.Record) {
	b.Helper()
	created := map[string]bool{}
	var copies []*kgo.Record
	for _, r := range records {
		count := partitions
		if r.Topic == "weir" {
			count = 1
		}
		if !created[r.Topic] {
			_, _ = b.admin.CreateTopic(b.Context(), count, 1, nil, r.Topic) // an earlier call may have
			created[r.Topic] = true
		}
		hash := fnv.New32a()
		_, _ = hash.Write(r.Key)
		copies = append(copies, &kgo.Record{Topic: r.Topic, Key: r.Key, Value: r.Value, Partition: int32(hash.Sum32() % uint32(count))})
	}
	if err := b.client().ProduceSync(b.Context(), copies...).FirstErr(); err != nil {
		b.Fatal(err)
	}
}

// debezium makes the records of a connector without the envelope, for the shop's tables.
type debezium struct {
	*testing.T
	records []*kgo.Record
	// pos is the place in the binlog, and now the time of both MySQL and the connector.
	pos, now int
}

func newDebezium(t *testing.T) *debezium { return &debezium{T: t, pos: 4, now: 1_700_000_000_000} }

func (d *debezium) add(topic, table, members string) *debezium {
	d.pos += 100
	d.now += 10
	d.records = append(d.records, &kgo.Record{Topic: topic, Value: fmt.Appendf(nil,
		`{"source":{"connector":"mysql","name":"weir","ts_ms":%d,"snapshot":"false","db":"shop","table":%q,"server_id":1,"file":"binlog.000001","pos":%d,"row":0},%s,"ts_ms":%d}`,
		d.now, table, d.pos, members, d.now+1)})
	return d
}

// ddl takes the columns that the table has afterwards as "name type" pairs, and the key's begin with *.
func (d *debezium) ddl(sql, table string, columns ...string) *debezium {
	var key, defined []string
	for _, column := range columns {
		name, typ, _ := strings.Cut(column, " ")
		name, isKey := strings.CutPrefix(name, "*")
		if isKey {
			key = append(key, name)
		}
		defined = append(defined, fmt.Sprintf(`{"name":%q,"typeName":%q,"optional":true}`, name, typ))
	}
	return d.add("weir", table, fmt.Sprintf(`"databaseName":"shop","ddl":%q,"tableChanges":[{"id":"\"shop\".\"%s\"","table":{"primaryKeyColumnNames":%s,"columns":[%s]}}]`,
		sql, table, quote(key), strings.Join(defined, ",")))
}

func (d *debezium) insert(table, row string) *debezium {
	return d.add("weir.shop."+table, table, `"before":null,"after":`+row+`,"op":"c"`)
}

func (d *debezium) delete(table, row string) *debezium {
	return d.add("weir.shop."+table, table, `"before":`+row+`,"after":null,"op":"d"`)
}

func (d *debezium) truncate(table string) *debezium {
	return d.add("weir.shop."+table, table, `"op":"t"`)
}

var sendingTime = regexp.MustCompile(`\d+}$`)

// resend is a connector that has crashed, and sends some of its records again a minute later.
func (d *debezium) resend(records []*kgo.Record) *debezium {
	d.now += 60_000
	for _, r := range records {
		d.now++
		d.records = append(d.records, &kgo.Record{Topic: r.Topic, Value: sendingTime.ReplaceAll(r.Value, fmt.Appendf(nil, "%d}", d.now))})
	}
	return d
}

// take returns the records since the last call.
func (d *debezium) take() []*kgo.Record {
	records := d.records
	d.records = nil
	return records
}

func valuesOf(records []*kgo.Record) (values []string) {
	for _, r := range records {
		values = append(values, string(r.Value))
	}
	return values
}

func (s *topics) Peek(_ context.Context, stream source.Stream, partition int32, offset int64) (source.Message, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failingPeeks > 0 {
		s.failingPeeks--
		return source.Message{}, errors.New("the broker is out of reach")
	}
	at := slices.IndexFunc(s.sent, func(m sentMessage) bool { return m.stream == stream && m.Partition == partition && m.Offset == offset })
	if at < 0 {
		return source.Message{}, source.ErrNoMessage
	}
	return s.sent[at].Message, nil
}
