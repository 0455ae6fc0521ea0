package kafka

import (
	"bytes"
	"context"
	"regexp"
	"slices"
	"time"
)

// Kafka keeps no order between Debezium's DDL topic and its tables' topics, so a read puts them in the binlog's.
// Rows wait for the DDL topic, and a statement for every table's topic, by the merger's rule for partitions.
// The tables' topics do not wait for each other.

// ordering is a topic's part in that.
type ordering struct {
	holds     content
	strangers int
	waitsFor  []*merger
	// lists means that new topics may join the read, and listedAt is when there was last seen to be none.
	lists    bool
	listedAt time.Time
}

// relate finds out which topics must wait for which. A DDL topic shows by its name, or by its first record.
func (r *reader) relate(ctx context.Context) error {
	if r.related && !slices.ContainsFunc(r.unsure, (*topicReader).hasMessages) {
		return nil
	}
	r.related = false
	r.unsure = nil
	var certain []*topicReader
	for _, t := range r.topics {
		t.waitsFor = nil
		if connector := t.classify(); connector != "" {
			r.connectors = append(r.connectors, connector)
		}
		switch t.holds {
		case unknownContent:
			r.unsure = append(r.unsure, t)
		case statements:
			certain = append(certain, t)
		}
	}
	for _, t := range r.topics {
		if t.holds == statements || t.holds == unordered {
			continue
		}
		for _, ddl := range r.ddlTopicsOf(t, certain) {
			t.waitsFor = append(t.waitsFor, &ddl.merger)
			ddl.waitsFor = append(ddl.waitsFor, &t.merger)
		}
	}
	err := r.checkDDLTopics(ctx)
	r.related = err == nil
	return err
}

// ddlTopicsOf returns those that a topic is named after or, if a transform has renamed it, all that are certain.
func (r *reader) ddlTopicsOf(t *topicReader, certain []*topicReader) (named []*topicReader) {
	for _, prefix := range prefixes(t.name) {
		if ddl := r.topics[prefix]; ddl != nil && (ddl.holds == statements || ddl.holds == unknownContent) {
			named = append(named, ddl)
		}
	}
	if len(named) == 0 {
		return certain
	}
	return named
}

// content is what a topic has been seen to hold.
type content uint8

const (
	unknownContent content = iota
	statements             // Debezium's DDL
	rows                   // Debezium's rows
	unordered              // anything else
)

func (t *topicReader) hasMessages() bool {
	return slices.ContainsFunc(t.partitions, func(p *partition) bool { return len(p.queue) > 0 })
}

var connectorName = regexp.MustCompile(`"connector": ?"(?:mysql|mariadb)",\s*"name": ?"([\w.-]+)"`)

// connectorOf returns the name of the connector, which is also that of its DDL topic, if a record is Debezium's.
func connectorOf(value []byte) string {
	if match := connectorName.FindSubmatch(value); match != nil {
		return string(match[1])
	}
	return ""
}

// classify returns the connector's name if it finds Debezium's rows.
func (t *topicReader) classify() (connector string) {
	const telling = 8 // records that are none of Debezium's, since one may be broken
	for _, p := range t.partitions {
		for i := 0; i < len(p.queue) && t.holds == unknownContent; i++ {
			value := p.queue[i].Value
			connector = connectorOf(value[:min(len(value), 1<<20)])
			switch {
			case len(value) == 0:
			case connector == "":
				t.strangers++
				if t.strangers == telling {
					t.holds = unordered
				}
			case t.decoder.stamp == nil || t.decoder.stamp(&p.queue[i]).ID != 0: // it is text in a row of Canal's
				t.holds = unordered
			case bytes.Contains(value, []byte(`"ddl"`)) && bytes.Contains(value, []byte(`"tableChanges"`)):
				t.holds = statements
			default:
				t.holds = rows
				return connector
			}
		}
	}
	return ""
}

// mayGo reports whether no topic that this one waits for can still bring something from before a partition's head.
// If all says so, that holds for its whole queue.
func (m *merger) mayGo(head *partition) (may, all bool) {
	if len(m.waitsFor) == 0 && m.holds != statements {
		return true, true
	} else if len(head.queue[0].Value) == 0 || m.holds == unknownContent {
		return true, false
	}
	all = true
	for _, other := range m.waitsFor {
		if other.topic == nil {
			return false, false
		}
		var first *partition
		for _, p := range other.partitions {
			switch {
			case len(p.queue) > 0:
				if first == nil || p.before(first) {
					first = p
				}
			case p.next >= p.end:
			case p.behind() || p.atEnd.Sub(head.existed) < m.delay:
				return false, false
			}
		}
		if first != nil && first.headStamp().SentBefore(*head.headStamp()) {
			return false, false
		}
		all = all && first == nil
	}
	// A table's first row makes its topic, which a read may not know of yet.
	return m.holds != statements || !m.lists || m.listedAt.Sub(head.existed) >= m.delay, all
}

// listForStatements looks for new topics while a statement waits.
func (r *reader) listForStatements(ctx context.Context) error {
	if r.config.TopicPattern == nil || r.config.Once {
		return nil
	}
	var waiting []*topicReader
	for _, t := range r.topics {
		if t.holds == statements && slices.ContainsFunc(t.partitions, func(p *partition) bool {
			return len(p.queue) > 0 && t.listedAt.Sub(p.existed) < t.delay && time.Since(p.existed) >= t.delay
		}) {
			waiting = append(waiting, t)
		}
	}
	if len(waiting) == 0 {
		return nil
	}
	asked := time.Now()
	if err := r.noticeStreams(ctx); err != nil {
		return err
	}
	for _, t := range waiting {
		t.listedAt = asked
	}
	return nil
}

// alignEnds makes the ends of a read that has them one moment's, if a statement came while they were being asked for.
// It must come before anything is fetched.
func (r *reader) alignEnds(ctx context.Context) error {
	var ddl, all []*topicReader
	for _, t := range r.topics {
		if t.topic == nil {
			continue
		}
		all = append(all, t)
		for _, prefix := range prefixes(t.name) {
			if named := r.topics[prefix]; named != nil && named.topic != nil && !slices.Contains(ddl, named) {
				ddl = append(ddl, named)
			}
		}
	}
	const attempts = 8
	for attempt := 0; attempt < attempts && len(ddl) > 0; attempt++ {
		if _, err := r.renewEnds(ctx, ddl); err != nil {
			return err
		}
		if _, err := r.renewEnds(ctx, slices.DeleteFunc(slices.Clone(all), func(t *topicReader) bool { return slices.Contains(ddl, t) })); err != nil {
			return err
		}
		if moved, err := r.renewEnds(ctx, ddl); !moved || err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) renewEnds(ctx context.Context, topics []*topicReader) (moved bool, err error) {
	for _, t := range topics {
		ends, err := r.offsets(ctx, t.topic, committedEnd)
		if err != nil {
			return false, err
		}
		for number, p := range t.partitions {
			moved = moved || p.end != ends[number]
			p.end = ends[number]
			p.committedEnd = ends[number]
		}
	}
	return moved, nil
}
