//go:build interop || bench || soak

// Package orders generates the benchmark's streams: Canal messages of one row each, together with the totals that
// the table must end with.
package orders

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"
)

const (
	layout = `{"data":[{"id":"%d","user_id":"%d","shop_id":"%d","item_id":"%d","quantity":"%d","status":"%d","amount":"%d.%02d",` +
		`"receiver":"%s","address":"%s%d号","remark":"%s","created_at":"%s","updated_at":"%s"%s}],` +
		`"database":"shop","es":%d,"gtid":"","id":%d,"isDdl":false,` +
		`"mysqlType":{%s},"old":%s,"pkNames":["id"],"sql":"","sqlType":{%s},"table":"%s","ts":%d,"type":"%s"}`

	// FirstID is that of the first row.
	FirstID     = 1_000_000_000
	firstSecond = 1718582400 // 2024-06-17 UTC
	perSecond   = 1000       // messages
)

var (
	receivers = []string{"王伟", "李娜", "张秀英", "刘洋", "陈静", "欧阳建国", "Alice Chen"}
	streets   = []string{"浙江省杭州市西湖区文三路", "上海市浦东新区张江路", "北京市海淀区中关村大街", "广东省深圳市南山区科苑路"}
	remarks   = []string{"", "请放在门口", "工作日送货，提前电话联系", "gift wrap, no receipt", "加急 express"}
)

// Workload is a kind of stream.
type Workload struct {
	Inserts, Updates int  // in a hundred messages; the rest are deletes
	Skewed           bool // the nth live row changes n times less often than the first; otherwise all as often
	Recent           int  // if set, only that many of the newest rows change
	ExtraColumns     int  // beyond the 12; a tenth of their cells are null
	Tables           int  // that share the rows, if more than one
}

// Usual is the 12-column workload.
var Usual = Workload{Inserts: 70, Updates: 25}

// Column is a column as MySQL, JDBC and Flink type it.
type Column struct {
	Name, MySQL string
	JDBC        int
	Flink       string
}

// Columns lists a table's columns.
func (w Workload) Columns() []Column {
	number, text := Column{"", "int(11)", 4, "INT"}, Column{"", "varchar(255)", 12, "STRING"}
	money, moment := Column{"", "decimal(12,2)", 3, "DECIMAL(12,2)"}, Column{"", "datetime", 93, "TIMESTAMP(3)"}
	columns := []Column{{"", "bigint(20)", -5, "BIGINT"}, number, number, number, number, number, money,
		{"", "varchar(32)", 12, "STRING"}, {"", "varchar(128)", 12, "STRING"}, text, moment, moment}
	for i, name := range strings.Fields("id user_id shop_id item_id quantity status amount receiver address remark created_at updated_at") {
		columns[i].Name = name
	}
	for i := range w.ExtraColumns {
		extra := []Column{number, text, money, moment}[i%4]
		extra.Name = fmt.Sprint("extra_", i)
		columns = append(columns, extra)
	}
	return columns
}

// Table names table n.
func (w Workload) Table(n int) string {
	if w.Tables <= 1 {
		return "orders"
	}
	return fmt.Sprint("orders_", n)
}

// Totals is the model that a table is checked against.
type Totals struct{ Rows, Quantity int64 }

// order holds the columns that change. The others follow from the id.
type order struct{ number, quantity, status, created, updated int32 }

// Stream is an endless stream. The same seed gives the same messages.
type Stream struct {
	Workload
	mysqlTypes, sqlTypes string
	random               *rand.Rand
	live                 []order
	sent, inserted       int32
	quantity             int64
	extras               []byte
}

// New starts the usual stream on an empty table.
func New(seed uint64) *Stream { return Usual.Start(seed) }

// Start starts a stream on empty tables.
func (w Workload) Start(seed uint64) *Stream {
	var mysqlTypes, sqlTypes []string
	for _, c := range w.Columns() {
		mysqlTypes, sqlTypes = append(mysqlTypes, fmt.Sprintf("%q:%q", c.Name, c.MySQL)), append(sqlTypes, fmt.Sprintf("%q:%d", c.Name, c.JDBC))
	}
	return &Stream{Workload: w, mysqlTypes: strings.Join(mysqlTypes, ","), sqlTypes: strings.Join(sqlTypes, ","), random: rand.New(rand.NewPCG(seed, 0))}
}

// Totals describes the tables, all together, after the messages so far.
func (s *Stream) Totals() Totals { return Totals{int64(len(s.live)), s.quantity} }

// Append appends the next message, with no line end.
func (s *Stream) Append(message []byte) []byte {
	s.sent++
	now, quantity, roll := s.sent/perSecond, 1+s.random.Int32N(999), s.random.IntN(100)
	if roll < s.Inserts || len(s.live) == 0 {
		s.inserted++
		o := order{s.inserted, quantity, 0, now, now}
		s.live = append(s.live, o)
		s.quantity += int64(quantity)
		return s.format(message, "INSERT", o, "null")
	}

	i := s.random.IntN(len(s.live))
	if s.Skewed {
		i = min(int(math.Pow(float64(len(s.live)+1), s.random.Float64())), len(s.live)) - 1
	}
	if s.Recent > 0 {
		i = len(s.live) - 1 - i%s.Recent
	}
	was := s.live[i]
	s.quantity -= int64(was.quantity)
	if roll < s.Inserts+s.Updates {
		s.live[i] = order{was.number, quantity, was.status + 1, was.created, now}
		s.quantity += int64(quantity)
		old := fmt.Sprintf(`[{"quantity":"%d","status":"%d","updated_at":"%s"}]`, was.quantity, was.status, clock(was.updated))
		return s.format(message, "UPDATE", s.live[i], old)
	}
	s.live[i] = s.live[len(s.live)-1]
	s.live = s.live[:len(s.live)-1]
	return s.format(message, "DELETE", was, "null")
}

func (s *Stream) format(message []byte, kind string, o order, old string) []byte {
	fixed := rand.NewPCG(uint64(o.number), 1)
	pick := func(n int) int { return int(fixed.Uint64() % uint64(n)) }
	es := (firstSecond + int64(s.sent/perSecond)) * 1000
	return fmt.Appendf(message, layout,
		FirstID+int64(o.number), pick(5_000_000), pick(20_000), pick(1_000_000), o.quantity, o.status, pick(100_000), pick(100),
		receivers[pick(len(receivers))], streets[pick(len(streets))], pick(2000), remarks[pick(len(remarks))],
		clock(o.created), clock(o.updated), s.extraCells(pick), es, 1+s.sent/50,
		s.mysqlTypes, old, s.sqlTypes, s.Table(pick(max(s.Tables, 1))), es+int64(s.sent%perSecond), kind)
}

func (s *Stream) extraCells(pick func(int) int) []byte {
	cells := s.extras[:0]
	for i := range s.ExtraColumns {
		switch cells = fmt.Appendf(cells, `,"extra_%d":`, i); {
		case pick(10) == 0:
			cells = append(cells, "null"...)
		case i%4 == 0:
			cells = fmt.Appendf(cells, `"%d"`, pick(1_000_000))
		case i%4 == 1:
			cells = fmt.Appendf(cells, `"%s"`, remarks[pick(len(remarks))])
		case i%4 == 2:
			cells = fmt.Appendf(cells, `"%d.%02d"`, pick(100_000), pick(100))
		default:
			cells = fmt.Appendf(cells, `"%s"`, clock(int32(pick(10_000_000))))
		}
	}
	s.extras = cells
	return cells
}

func clock(second int32) string {
	return time.Unix(firstSecond+int64(second), 0).UTC().Format(time.DateTime)
}
