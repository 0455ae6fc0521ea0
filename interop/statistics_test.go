//go:build interop

package interop

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/interop/internal/harness"
)

// risingColumns each rise with a row's id, and the numbers pass zero half way. So every row group has a range of its own.
var risingColumns = []struct {
	name, mysqlType, sparkType string
	text                       func(n int) string
}{
	{"small", "int", "INT", func(n int) string { return fmt.Sprint(n) }},
	{"big", "bigint", "BIGINT", func(n int) string { return fmt.Sprint(n * 1e12) }},
	{"amount", "decimal(30,2)", "DECIMAL(30,2)", func(n int) string { return fmt.Sprintf("%.2f", float64(n)*1.25) }},
	{"ratio", "double", "DOUBLE", func(n int) string { return fmt.Sprint(float64(n) / 8) }},
	{"name", "varchar(9)", "STRING", func(n int) string { return []string{"z", "名"}[min(max(n+1, 0), 1)] + fmt.Sprint(500_000+n) }},
	{"essay", "text", "STRING", func(n int) string { return fmt.Sprint(500_000+n, strings.Repeat("语", 90)) }},
	{"day", "date", "DATE", func(n int) string { return time.Unix(0, 0).UTC().AddDate(0, 0, n).Format(time.DateOnly) }},
}

// Spark skips row groups by their statistics, so a wrong bound would lose rows only under a filter.
func TestFiltersFindRowsInWrittenAndCopiedRowGroups(t *testing.T) {
	const rows, changed, width = 20_000, 100, 700
	isNull := func(id int) bool { return id%7 == 0 }
	warehouse := t.TempDir()
	table := filepath.Join(warehouse, "shop.db", "rising")
	for _, step := range []struct {
		kind     string
		from, to int
	}{{"INSERT", 0, rows}, {"DELETE", rows - changed, rows}} {
		var messages strings.Builder
		for id := step.from; id < step.to; id++ {
			cells := fmt.Sprintf(`"id":"%d"`, id)
			types := `"id":"int"`
			for _, c := range risingColumns {
				cell := `"` + c.text(id-rows/2) + `"`
				if isNull(id) {
					cell = "null"
				}
				cells += fmt.Sprintf(`,%q:%s`, c.name, cell)
				types += fmt.Sprintf(`,%q:%q`, c.name, c.mysqlType)
			}
			fmt.Fprintf(&messages, `{"data":[{%s}],"database":"shop","es":1,"id":1,"isDdl":false,"mysqlType":{%s},"pkNames":["id"],"table":"rising","ts":1,"type":%q}`+"\n", cells, types, step.kind)
		}
		harness.Weir(t, "ingest", "--from", harness.TempFile(t, "rows.jsonl", messages.String()), "--to", warehouse, "--buckets", "1", "--no-compaction").Want(t, 0)
		harness.Weir(t, "maintain", table, "--memory", "16MiB").Want(t, 0)
	}

	var queries []string
	var want strings.Builder
	for _, from := range []int{0, rows/2 - width/2, rows - width} {
		count := 0
		for id := from; id < min(from+width, rows-changed); id++ {
			if !isNull(id) {
				count++
			}
		}
		for _, c := range risingColumns {
			literal := func(id int) string { return fmt.Sprintf("CAST('%s' AS %s)", c.text(id-rows/2), c.sparkType) }
			queries = append(queries, fmt.Sprintf("SELECT '%s %d' AS filter, COUNT(*) AS n FROM t WHERE %[1]s BETWEEN %[3]s AND %s", c.name, from, literal(from), literal(from+width-1)))
			fmt.Fprintf(&want, `{"filter":"%s %d","n":%d}`+"\n", c.name, from, count)
		}
	}
	queries = append(queries, "SELECT 'null', COUNT(*) FROM t WHERE amount IS NULL", "SELECT 'files', COUNT(DISTINCT _hoodie_file_name) FROM t")
	fmt.Fprintf(&want, `{"filter":"null","n":%d}`+"\n"+`{"filter":"files","n":1}`, (rows-changed+6)/7)
	script := fmt.Sprintf("CREATE TEMPORARY VIEW t USING hudi OPTIONS (path 'file://%s');\n%s;\n", table, strings.Join(queries, " UNION ALL "))
	if diff := harness.Diff(t, harness.ParseRows(t, want.String()), harness.Spark014.SQL(t, script)); diff != "" {
		t.Error(diff)
	}
}
