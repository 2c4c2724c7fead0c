// Runs the benchmark's sums and compaction with iceberg-go, in a warm process: one JSON request a line in, and one
// answer a line out.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/iceberg-go"
	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
)

type request struct {
	Metadata, Action, Column string
	Below                    int64
}

type answer struct {
	Metadata string `json:"metadata"`
	Rows     int64  `json:"rows"`
	Total    string `json:"total"`
	Error    string `json:"error"`
}

// A catalog of one table and one writer. The caller records where the table ends up.
type catalog struct{ location string }

func (c *catalog) LoadTable(ctx context.Context, name table.Identifier) (*table.Table, error) {
	return table.NewFromLocation(ctx, name, c.location, icebergio.LoadFSFunc(nil, c.location), c)
}

func (c *catalog) CommitTable(ctx context.Context, name table.Identifier, _ []table.Requirement,
	updates []table.Update,
) (table.Metadata, string, error) {
	base, err := c.LoadTable(ctx, name)
	if err != nil {
		return nil, "", err
	}
	next, err := table.UpdateTableMetadata(base.Metadata(), updates, c.location)
	if err != nil {
		return nil, "", err
	}
	text, err := json.Marshal(next)
	if err != nil {
		return nil, "", err
	}
	c.location = filepath.Join(filepath.Dir(c.location), "next-"+filepath.Base(c.location))
	return next, c.location, os.WriteFile(c.location, text, 0o644)
}

func sum(ctx context.Context, t *table.Table, r request, out *answer) error {
	small := iceberg.LessThan(iceberg.Reference(r.Column), r.Below)
	prices := t.Scan(table.WithRowFilter(small), table.WithSelectedFields("l_extendedprice"))
	_, batches, err := prices.ToArrowRecords(ctx)
	if err != nil {
		return err
	}
	var total decimal128.Num
	for batch, err := range batches {
		if err != nil {
			return err
		}
		for _, price := range batch.Column(0).(*array.Decimal128).Values() {
			total = total.Add(price)
		}
		out.Rows += batch.NumRows()
		batch.Release()
	}
	out.Total = total.ToString(2)
	return nil
}

func compact(ctx context.Context, t *table.Table) error {
	tasks, err := t.Scan().PlanFiles(ctx)
	if err != nil {
		return err
	}
	group := table.CompactionTaskGroup{Tasks: tasks}
	for _, task := range tasks {
		group.TotalSizeBytes += task.File.FileSizeBytes()
	}
	transaction := t.NewTransaction()
	groups := []table.CompactionTaskGroup{group}
	if _, err = transaction.RewriteDataFiles(ctx, groups, table.RewriteDataFilesOptions{}); err == nil {
		_, err = transaction.Commit(ctx)
	}
	return err
}

func perform(ctx context.Context, c *catalog, r request, out *answer) error {
	t, err := c.LoadTable(ctx, table.Identifier{"bench", "lineitem"})
	if err != nil {
		return err
	}
	switch r.Action {
	case "sum":
		return sum(ctx, t, r, out)
	case "compact":
		return compact(ctx, t)
	}
	return fmt.Errorf("unknown action %q", r.Action)
}

func main() {
	requests, answers := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var r request
		if err := requests.Decode(&r); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			log.Fatal(err)
		}
		c, out := catalog{r.Metadata}, answer{}
		if err := perform(context.Background(), &c, r, &out); err != nil {
			out.Error = err.Error()
		}
		out.Metadata = c.location
		if err := answers.Encode(out); err != nil {
			log.Fatal(err)
		}
	}
}
