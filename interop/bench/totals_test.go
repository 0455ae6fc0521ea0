//go:build bench

package bench

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/weir/weir/interop/internal/harness"
	"github.com/weir/weir/interop/internal/orders"
	"github.com/weir/weir/storage"
	"github.com/weir/weir/storage/local"
)

// sparkView and sparkTotals are the statements that sum up the nth table of a script.
func sparkView(n int, table string) string {
	return fmt.Sprintf("CREATE TEMPORARY VIEW t%d USING hudi OPTIONS (path 'file://%s');\n", n, table)
}

func sparkTotals(n int) string {
	return fmt.Sprintf("SELECT COUNT(*) AS `rows`, SUM(quantity) AS quantity FROM t%d;\n", n)
}

// wantTotals has Spark with Hudi 0.14 read local tables, which together must hold a stream's rows.
func wantTotals(t *testing.T, want orders.Totals, tables ...string) {
	var script strings.Builder
	for n, table := range tables {
		script.WriteString(sparkView(n, table) + sparkTotals(n))
	}
	var got orders.Totals
	for _, one := range decodeLines[orders.Totals](t, harness.Start(t, harness.Spark014.SQLCommand(t, script.String())).Wait(t).Want(t, 0).Stdout) {
		got.Rows += one.Rows
		got.Quantity += one.Quantity
	}
	if got != want {
		t.Errorf("Spark gives %+v, want %+v", got, want)
	}
}

// localTables copies a warehouse to the disk, and returns the paths of its tables.
func localTables(t *testing.T, warehouse storage.Folder) []string {
	dir := t.TempDir()
	upload(t, warehouse, storage.At(local.New(dir), ""))
	return harness.Glob(t, dir, "shop.db/*")
}

// totalsByCat reads the rows as they are printed, since there are gigabytes of them.
func totalsByCat(t *testing.T, tables ...string) orders.Totals { return totalsWith(t, nil, tables...) }

func totalsWith(t *testing.T, env []string, tables ...string) (totals orders.Totals) {
	for _, table := range tables {
		cat := exec.CommandContext(t.Context(), harness.Binary(t), "cat", table, "--format", "jsonl")
		cat.Env = append(os.Environ(), env...)
		cat.Stderr = os.Stderr
		out, err := cat.StdoutPipe()
		harness.Check(t, err)
		harness.Check(t, cat.Start())
		lines := bufio.NewScanner(out)
		for lines.Scan() {
			_, cell, _ := strings.Cut(lines.Text(), `"quantity":`)
			cell, _, _ = strings.Cut(cell, ",")
			quantity, err := strconv.ParseInt(strings.TrimSpace(cell), 10, 64)
			harness.Check(t, err)
			totals.Rows++
			totals.Quantity += quantity
		}
		harness.Check(t, lines.Err())
		harness.Check(t, cat.Wait())
	}
	return totals
}
