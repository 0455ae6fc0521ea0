package ingest_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/change"
	"github.com/weir/weir/hudi"
	"github.com/weir/weir/ingest"
	"github.com/weir/weir/internal/ingest/replay"
	"github.com/weir/weir/internal/migrate"
	"github.com/weir/weir/shape"
	"github.com/weir/weir/source"
	"github.com/weir/weir/source/kafka"
)

func (d *debezium) createItems() *debezium {
	return d.ddl("CREATE TABLE items (id int PRIMARY KEY, price decimal(8,2))", "items", "*id int", "price decimal(8,2)")
}

func (d *debezium) rescale() *debezium {
	return d.ddl("ALTER TABLE items MODIFY price decimal(12,4)", "items", "*id int", "price decimal(12,4)")
}

// history has the same price at two scales, a TRUNCATE, rows without a key, and a swap in Debezium's three records.
func (d *debezium) history() []*kgo.Record {
	d.createItems().ddl("CREATE TABLE visits (id int)", "visits", "id int").ddl("CREATE TABLE users LIKE items", "users", "*id int", "price decimal(8,2)")
	d.insert("items", `{"id":9,"price":"BBo="}`).truncate("items").insert("items", `{"id":1,"price":"BBo="}`).insert("visits", `{"id":1}`)
	d.rescale().insert("items", `{"id":2,"price":"AZoo"}`).insert("visits", `{"id":1}`).insert("users", `{"id":3,"price":"BBo="}`)
	d.add("weir", "t", `"databaseName":"shop","ddl":"RENAME TABLE items TO t","tableChanges":[]`)
	d.pos -= 100
	d.ddl("RENAME TABLE users TO items", "items", "*id int", "price decimal(8,2)")
	d.pos -= 100
	d.ddl("RENAME TABLE t TO users", "users", "*id int", "price decimal(12,4)")
	return d.insert("items", `{"id":4,"price":"AQ=="}`).delete("users", `{"id":2,"price":"AZoo"}`).insert("visits", `{"id":2}`).take()
}

func (l *lake) wantHistory() {
	l.Helper()
	l.wantRows("items", "id=3 price=10.5", "id=4 price=0.01")
	l.wantRows("users", "id=1 price=10.5")
	l.wantRows("visits", "id=1", "id=1", "id=2")
}

func TestWhatDebeziumSendsAgainIsPassedOver(t *testing.T) {
	t.Parallel()
	length := len(newDebezium(t).history())
	for sent := 4; sent <= length; sent++ {
		d := newDebezium(t)
		first := d.history()
		again := d.resend(first[sent*7%length%sent:]).take()
		l := newLake(t)
		l.ingest(valuesOf(first[:sent])...)
		l.ingest(valuesOf(again)...)
		l.wantHistory()
		if sent%4 != 1 {
			continue
		}
		// In a backlog, the merge puts each topic's repeats wherever it meets them.
		b := newDebeziumBroker(newLake(t))
		b.produce(1, slices.Concat(first[:sent], again)...)
		b.ingest()
		b.wantHistory()
	}
}

func TestRowsFromABinlogThatBeganAgainAreNew(t *testing.T) {
	d := newDebezium(t)
	l := newLake(t)
	l.ingest(valuesOf(d.history())...)
	d.pos = 4
	d.now += 5000
	d.insert("visits", `{"id":3}`).insert("items", `{"id":5,"price":"BBo="}`).rescale().insert("items", `{"id":6,"price":"AZoo"}`)
	l.ingest(valuesOf(d.take())...)
	l.wantRows("items", "id=3 price=10.5", "id=4 price=0.01", "id=5 price=10.5", "id=6 price=10.5")
	l.wantRows("visits", "id=1", "id=1", "id=2", "id=3")
}

func TestAPausedTableCatchesUpInDebeziumsOrder(t *testing.T) {
	t.Parallel()
	b := newDebeziumBroker(newLake(t))
	records := newDebezium(t).history()
	b.produce(1, records[:4]...)
	b.ingest()
	operator := ingest.Operate(b.warehouse, "shop.db/items", change.Name{Database: "shop", Table: "items"}, b.opts)
	must(operator.Pause(t.Context()))
	b.produce(1, records[4:11]...)
	b.ingest()
	must(operator.Resume(t.Context(), false))
	b.produce(1, records[11:]...)
	b.ingest()
	b.wantHistory()
}

func TestAStatementWaitsForItsTableToCatchUp(t *testing.T) {
	simulate(t, func(l *live) {
		const backlog = 200
		d := newDebezium(t)
		send := func() {
			for _, r := range d.take() {
				l.sendTo(source.TopicStream(r.Topic), 0, string(r.Value))
			}
		}
		l.list(source.TopicStream("weir"), source.TopicStream("weir.shop.items"))
		l.pace = time.Second
		l.start()
		d.createItems().insert("items", `{"id":0,"price":"BBo="}`)
		send()
		l.wantCount(2*anInterval, "items", 1)
		must(l.operator("items").Pause(l.Context()))
		for id := 1; id < backlog; id++ {
			d.insert("items", fmt.Sprintf(`{"id":%d,"price":"BBo="}`, id))
		}
		send()
		time.Sleep(5 * time.Minute)
		must(l.operator("items").Resume(l.Context(), false))
		time.Sleep(5 * time.Second) // the second read is under way
		d.rescale().insert("items", `{"id":-1,"price":"AZoo"}`)
		send()
		l.wantCount(time.Hour, "items", backlog+1)
		l.stop()
	})
}

func TestAStatementWaitsForATopicThatIsNew(t *testing.T) {
	t.Parallel()
	d := newDebezium(t)
	b := newDebeziumBroker(newLake(t))
	b.produce(1, d.ddl("CREATE TABLE visits (id int)", "visits", "id int").insert("visits", `{"id":1}`).createItems().take()...)
	finish := b.follow()
	b.await("the first row", func() bool { return len(b.rows("visits")) == 1 })
	b.produce(1, d.insert("items", `{"id":1,"price":"BBo="}`).take()...)
	b.produce(1, d.rescale().take()...)
	b.produce(1, d.insert("items", `{"id":2,"price":"AZoo"}`).take()...)
	b.awaitItems(2)
	must(0, finish(true))
	b.wantRows("items", "id=1 price=10.5", "id=2 price=10.5")
}

func TestWhatComesOutOfTheBinlogsOrderStopsItsTable(t *testing.T) {
	for late, reason := range map[int]string{2: "cannot be told whether", 3: "came after rows that follow it"} {
		d := newDebezium(t)
		d.createItems().insert("items", `{"id":1,"price":"BBo="}`).insert("items", `{"id":2,"price":"BBo="}`).rescale().insert("items", `{"id":3,"price":"AZoo"}`)
		records := d.take()[:late+2]
		b := newDebeziumBroker(newLake(t))
		b.produce(1, slices.Delete(slices.Clone(records), late, late+1)...)
		b.ingest()
		b.produce(1, records[late])
		_, err := b.try()
		wantError(t, err, reason)
	}
}

func TestDebeziumsDDLTopicIsReadUnasked(t *testing.T) {
	d := newDebezium(t)
	b := newBroker(newLake(t), 1)
	b.config.Topics = []string{"weir.shop.items"}
	b.produce(1, d.createItems().insert("items", `{"id":1,"price":"BBo="}`).ddl("ALTER TABLE items ADD n int DEFAULT 5", "items", "*id int", "price decimal(8,2)", "n int").take()...)
	b.ingest()
	b.wantRows("items", "id=1 n=5 price=10.5")

	b.topic = "weir"
	b.expire(2) // and the table's own history types its rows
	b.produce(1, d.insert("items", `{"id":2,"price":"BBo=","n":1}`).take()...)
	b.ingest()
	b.wantRows("items", "id=1 n=5 price=10.5", "id=2 n=1 price=10.5")

	b.config.Once = false
	b.config.Group = "weir"
	b.config.Topics = []string{"weir", "weir.shop.items"}
	shared := must(kafka.Open(b.config))
	defer shared.Close()
	must(shared.Share(kafka.Sharing{}))
	_, err := shared.Streams(t.Context())
	wantError(t, err, "[weir, weir.*] under kafka.together")
}

func TestARenamedTopicNeedsTheDDLTopicNamed(t *testing.T) {
	records := newDebezium(t).history()
	for _, r := range records {
		r.Topic = strings.TrimPrefix(r.Topic, "weir.shop.")
	}
	b := newBroker(newLake(t), 1)
	b.produce(1, records...)
	b.config.Topics = []string{"items", "users", "visits"}
	_, err := b.try()
	wantError(t, err, "which is in topic weir")
	b.config.Topics = append(b.config.Topics, "weir")
	b.ingest()
	b.wantHistory()
}

func TestDebeziumsRowsWithoutTheirDDL(t *testing.T) {
	rowsOf := func(c *capture, table string) (rows []*kgo.Record) {
		return slices.DeleteFunc(slices.Clone(c.records), func(r *kgo.Record) bool { return r.Topic != "weir.mall."+table })
	}
	plain := readCapture("debezium-plain")
	l := newLake(t)
	l.append(valuesOf(rowsOf(plain, "coupons"))...)
	l.wantFailure("types of (code, off)", "value.converter.schemas.enable=true")
	l.opts.Tables = []ingest.TableOptions{{Match: "mall.coupons", Types: map[string]string{"code": "char(6)", "off": "decimal(4,3)"}}}
	l.wantFailure("does not name the table's key")
	l.opts.Tables[0].Key = []string{"code"}
	l.ingest()
	l.wantCapture(plain, "mall.coupons")

	// The envelope has the types, and the record's key the key.
	enveloped := readCapture("debezium-schema")
	b := newDebeziumBroker(newLake(t))
	for _, table := range []string{"orders", "items", "bytes", "texts"} {
		b.produce(2, rowsOf(enveloped, table)...)
	}
	b.ingest()
	b.wantCapture(enveloped, "mall.orders", "mall.items", "mall.bytes", "mall.texts")
}

func TestASecondSnapshotDropsNothingAndLeavesAFinding(t *testing.T) {
	c := readCapture("debezium-tuned")
	l := newLake(t)
	l.ingest(c.lines...)
	var again []string
	for _, line := range c.lines[:48] {
		if strings.Contains(line, `"ddl"`) || strings.Contains(line, `"table":"numbers"`) {
			line = strings.ReplaceAll(line, `"pos":8010`, `"pos":99000`)
			again = append(again, strings.ReplaceAll(line, `"ts_ms":1798689`, `"ts_ms":1798699`))
		}
	}
	result := l.ingest(again...)
	l.wantCapture(c)
	if len(result.Findings) != 1 || result.Findings[0].Table != "mall.numbers" {
		t.Errorf("the findings are %+v", result.Findings)
	}
}

func TestAUniqueKeyThatDebeziumNamesIsNoPrimaryOne(t *testing.T) {
	d := newDebezium(t)
	d.ddl("CREATE TABLE visits (id int)", "visits", "id int").ddl("UNIQUE INDEX u ON visits (id)", "visits", "*id int")
	d.insert("visits", `{"id":null}`).insert("visits", `{"id":1}`).add("weir", "", `"databaseName":"shop","ddl":"DROP INDEX u ON visits","tableChanges":[]`).insert("visits", `{"id":1}`)
	l := newLake(t)
	l.ingest(valuesOf(d.take())...)
	if rows := l.rows("visits"); len(rows) != 3 || len(l.letters()) > 0 {
		t.Errorf("it has the rows %q, and %d dead letters", rows, len(l.letters()))
	}
}

func TestALetterOfDebeziumsKeepsItsTypesAndNoSecret(t *testing.T) {
	const secret = "hush-hush"
	d := newDebezium(t)
	d.ddl("CREATE TABLE items (id int PRIMARY KEY, price decimal(8,2), name text, n tinyint)", "items", "*id int", "price decimal(8,2)", "name text", "n tinyint")
	d.insert("items", `{"id":1,"price":"BBo=","name":"a","n":1}`).insert("items", `{"id":2,"price":"BBo=","name":"`+secret+`","n":300}`)
	d.ddl("ALTER TABLE items MODIFY price decimal(12,4)", "items", "*id int", "price decimal(12,4)", "name text", "n tinyint")
	records := valuesOf(d.take())
	for _, masks := range []map[string]shape.Mask{nil, {"name": shape.Redact}} {
		l := newLake(t)
		l.opts.Tables = []ingest.TableOptions{{Match: "shop.items", Shape: shape.Rules{Mask: masks}}}
		l.ingest(records...)
		letter := l.letters()[0]
		if strings.Contains(letter.Text, secret) != (masks == nil) || letter.Withheld {
			t.Fatalf("the letter is %+v", letter)
		}
		corrected := strings.NewReplacer(`"n":300`, `"n":30`, `["300"]`, `30`).Replace(letter.Text)
		l.wantReplay(ingest.ReplayOptions{Options: l.opts, Corrections: map[string][]byte{letter.ID: []byte(corrected)}}, replay.Applied)
		if rows := l.rows("items"); len(rows) != 2 || !strings.Contains(rows[1], `"10.5"`) || strings.Contains(rows[1], secret) != (masks == nil) {
			t.Errorf("it has the rows %q", rows)
		}
	}
}

func TestValuesThatDebeziumMaySpoilAreLogged(t *testing.T) {
	for name, want := range map[string]int{"debezium-plain": 1, "debezium-tuned": 0} {
		var log bytes.Buffer
		l := newLake(t)
		l.opts.Logger = slog.New(slog.NewTextHandler(&log, nil))
		l.opts.Include = []string{"mall.edges"}
		l.ingest(readCapture(name).lines...)
		if got := fmt.Sprint(strings.Count(log.String(), "replace.null.with.default"), strings.Count(log.String(), `columns="born, seen"`)); got != fmt.Sprint(want, 1) {
			t.Errorf("%s logs:\n%s", name, &log)
		}
	}
}

func TestARowFromBeforeAStatementThatALoadShowsIsPassedOver(t *testing.T) {
	simulateMirror(t, func(m *mirror) {
		m.server.create(keyedItems("n int"), []any{1, 5})
		d := newDebezium(t)
		d.now = int(time.Now().Add(-time.Minute).UnixMilli())
		d.ddl("CREATE TABLE items (id int PRIMARY KEY)", "items", "*id int").insert("items", `{"id":1}`).ddl("ALTER TABLE items ADD n int DEFAULT 5", "items", "*id int", "n int")
		records := valuesOf(d.insert("items", `{"id":2,"n":6}`).take())
		ddl, rows := source.TopicStream("weir"), source.TopicStream("weir.shop.items")
		m.list(ddl)
		m.sendTo(ddl, 0, records[0], records[2])
		m.failingPeeks = 1 // the load must not take that for a topic without statements
		m.start()
		m.wantCount(10*time.Minute, "items", 1)
		m.wantEqual()
		m.list(ddl, rows)
		m.sendTo(rows, 0, records[1], records[3])
		m.wantCount(time.Minute, "items", 2)
		m.wantRows("items", "id=1 n=5", "id=2 n=6")
	})
}

func TestACopysRowsAreCountedInTheirOwnTopic(t *testing.T) {
	d := newDebezium(t)
	d.createItems().insert("items", `{"id":1,"price":null}`).insert("items", `{"id":2,"price":null}`)
	d.ddl("CREATE TABLE _items_new LIKE items", "_items_new", "*id int", "price decimal(8,2)")
	d.ddl("ALTER TABLE _items_new ADD n int", "_items_new", "*id int", "price decimal(8,2)", "n int").insert("_items_new", `{"id":1,"price":null,"n":null}`)
	d.ddl("RENAME TABLE items TO _items_old", "_items_old", "*id int", "price decimal(8,2)")
	d.ddl("RENAME TABLE _items_new TO items", "items", "*id int", "price decimal(8,2)", "n int")
	b := newDebeziumBroker(newLake(t))
	b.produce(1, d.take()...)
	_, err := b.try()
	wantError(t, err, "only 1 rows were copied")
}

// Debezium spells out the names that a swap passes through, and MySQL has none of them by the time that it is asked.
func TestATableThatIsGonePassesSeveralUnclearStatements(t *testing.T) {
	simulateMirror(t, func(m *mirror) {
		m.opts.Exclude = []string{"shop.hidden*"}
		m.opts.CommitInterval = time.Hour
		m.server.create(items, []any{1, "a"})
		m.runOnce()
		d := newDebezium(t)
		d.now = int(time.Now().Add(time.Minute).UnixMilli())
		for _, sql := range []string{"hidden1 TO spare", "spare TO hidden2", "hidden3 TO spare", "spare TO hidden4"} {
			d.add("weir", "spare", `"databaseName":"shop","ddl":"RENAME TABLE `+sql+`","tableChanges":[]`)
		}
		m.send(valuesOf(d.take())...)
		m.start()
		time.Sleep(10 * time.Minute)
		if reads := strings.Count(m.logged(), "is to be read afresh"); reads > 4 || len(m.loading())+len(m.stopped()) > 0 {
			t.Errorf("it was to be read %d times; %v are loading, and %v stopped", reads, m.loading(), m.stopped())
		}
	})
}

func TestALoadedTableOfDebeziumsIsNotHandedBack(t *testing.T) {
	simulateMirror(t, func(m *mirror) {
		m.server.create(keyedItems(), []any{1})
		d := newDebezium(t)
		d.now = int(time.Now().Add(-time.Minute).UnixMilli())
		m.send(valuesOf(d.ddl("CREATE TABLE items (id int PRIMARY KEY)", "items", "*id int").take())...)
		m.start()
		m.wantEqual()
		m.stop()
		job := must(migrate.HandBack(m.Context(), must(hudi.Open(m.Context(), m.table("items"))), "k", ""))
		if job.SQL != "" || !strings.Contains(fmt.Sprint(job.Checks), "Debezium's JSON") {
			t.Errorf("the checks are %v", job.Checks)
		}
	})
}
