package keyed

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/parquet/file"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/store/storetest"
)

// keyShape makes the n-th of so many ascending keys.
type keyShape struct {
	name string
	key  schema.Schema
	at   func(n, of int) row
}

var keyShapes = []keyShape{
	{"number", schema.Schema{numberKey}, func(n, _ int) row { return row{int64(n)*1000 + int64(n*n%997)} }},
	{"text", schema.Schema{typed(0, "text", schema.String, true)}, func(n, _ int) row { return row{fmt.Sprintf("user-%09d-%x", n, n*n%997)} }},
	{"few then many", schema.Schema{typed(1, "region", schema.String, true), numberKey}, func(n, of int) row {
		each := of/3 + 7
		return row{fmt.Sprint("region ", n/each), int64(n%each)*1000 + int64(n*n%997)}
	}},
	{"many then few", schema.Schema{numberKey, typed(1, "line", schema.Int32, true)}, func(n, _ int) row {
		return row{int64(n / 3), int64(n%3*1000 + n*n%997)}
	}},
}

func (s keyShape) keys(first, step, count, of int) []row {
	keys := make([]row, count)
	for i := range keys {
		keys[i] = s.at(first+i*step, of)
	}
	return keys
}

// newShapedRun writes so many keys to some files.
func newShapedRun(t testing.TB, shape keyShape, rows, files int, settings rewrite.WriterSettings) *sortedRun {
	run, each := newSortedRun(t, shape.key...), rows/files
	engine := &rewrite.Engine{Store: run.ranges.Store, Budget: budget.New(run.memory)}
	for first := 0; first < rows; first += each {
		location := filepath.Join(t.TempDir(), "keys.parquet")
		task := rewrite.Task{Schema: shape.key, Writer: settings, Locate: func(int) string { return location }}
		task.Pipeline = func(ctx context.Context, _ *rewrite.Workspace, sink *rewrite.Sink) (err error) {
			for n := first; n < first+each && err == nil; n += 5000 {
				err = sink.Write(ctx, batchOf(shape.key, shape.keys(n, 1, 5000, rows)))
			}
			return err
		}
		must(engine.Run(t.Context(), task, nil))
		data := padded(must(os.ReadFile(location)))
		run.add(data, []row{shape.at(first, rows), shape.at(first+each-1, rows)}).Input.Rows = int64(each)
	}
	return run
}

// filePages is where a file has its data pages, by arrow-go's reading of its offset indexes.
// It leaves out those of a few bytes, which a request for others may take in.
func filePages(location string) (pages []storetest.Range) {
	r := must(file.OpenParquetFile(location, false))
	defer r.Close()
	for group := range r.NumRowGroups() {
		for c := range r.MetaData().NumColumns() {
			for _, page := range must(must(r.GetPageIndexReader().RowGroup(group)).GetOffsetIndex(c)).GetPageLocations() {
				if end := page.Offset + int64(page.CompressedPageSize); page.CompressedPageSize > 100 {
					pages = append(pages, storetest.Range{Location: location, Start: page.Offset, End: end})
				}
			}
		}
	}
	return pages
}

// cost counts what was read since it was last asked. A page counts each time that it is read.
func (r *sortedRun) cost() (files, pages, pageRequests int) {
	read := r.ranges.Take()
	for _, f := range r.files {
		location := strings.TrimPrefix(f.Input.Location, storetest.RemotePrefix)
		all := filePages(location)
		if slices.ContainsFunc(read, func(r storetest.Range) bool { return r.Location == location }) {
			files++
		}
		for _, request := range read {
			before := pages
			for _, page := range all {
				if request.Location == location && request.Start < page.End && page.Start < request.End {
					pages++
				}
			}
			pageRequests += min(pages-before, 1)
		}
	}
	return files, pages, pageRequests
}

func TestAFinderReadsOnlyThePagesThatCanHoldItsKeys(t *testing.T) {
	const rows, pageRows = 200_000, 1000
	settings := rewrite.WriterSettings{Codec: "uncompressed", PageRows: pageRows, RowGroupBytes: 300 << 10}
	for _, shape := range keyShapes {
		run := newShapedRun(t, shape, rows, 2, settings)
		width, allPages := len(shape.key), len(filePages(run.files[0].Input.Location))+len(filePages(run.files[1].Input.Location))
		for _, c := range []struct {
			name                        string
			first, step, count, perCall int
			files, pages                int
		}{
			{"a cluster", 120_100, 1, 800, 800, 1, 2 * width},
			{"a cluster, key by key", 120_100, 1, 800, 1, 1, 2 * width},
			{"spread", 500, 20_000, 10, 10, 2, 10*width + 4},
			{"all", 0, 1, rows, 700, 2, allPages},
		} {
			found := must(run.findAll(shape.keys(c.first, c.step, c.count, rows), c.perCall))
			if files, pages, _ := run.cost(); len(found) != c.count || files != c.files || pages > c.pages {
				t.Errorf("%s, %s: found %d keys in %d pages of %d files, want %d in at most %d of %d",
					shape.name, c.name, len(found), pages, files, c.count, c.pages, c.files)
			}
		}
	}
}

func TestAFinderDoesNotAskAnObjectStoreForEachPage(t *testing.T) {
	const rows, pageRows = 200_000, 1000
	for _, shape := range keyShapes {
		run := newShapedRun(t, shape, rows, 1, rewrite.WriterSettings{Codec: "uncompressed", PageRows: pageRows})
		allPages := len(filePages(run.files[0].Input.Location))
		run.files[0].Input.Location = storetest.RemotePrefix + run.files[0].Input.Location
		for _, c := range []struct {
			name                        string
			first, step, count, perCall int
			pages, requests             int
		}{
			{"a cluster", 50_100, 20, 1000, 1000, 22 * len(shape.key), 4},
			{"a key in each page", 0, pageRows, rows / pageRows, rows, allPages, 12},
			{"all, less than a page at a time", 0, 1, rows, 700, allPages, 30},
		} {
			found := must(run.findAll(shape.keys(c.first, c.step, c.count, rows), c.perCall))
			if _, pages, requests := run.cost(); len(found) != c.count || pages > c.pages || requests > c.requests {
				t.Errorf("%s, %s: found %d keys in %d pages with %d requests, want %d in at most %d with %d",
					shape.name, c.name, len(found), pages, requests, c.count, c.pages, c.requests)
			}
		}
	}
}

// BenchmarkFinder compares look-ups in 10 million rows with a scan of their keys.
func BenchmarkFinder(b *testing.B) {
	const rows = 10_000_000
	for _, shape := range keyShapes {
		b.Run(shape.name, func(b *testing.B) {
			run := newShapedRun(b, shape, rows, 4, rewrite.WriterSettings{Codec: "zstd", Level: 1})
			b.Run("scan", run.benchmarkScan)
			for _, c := range []struct {
				name               string
				first, step, count int
			}{{"1000 clustered", rows / 3, 3, 1000}, {"1000 spread", 77, rows / 1000, 1000}, {"every row of a tenth", 0, 1, rows / 10}} {
				b.Run(c.name, func(b *testing.B) {
					keys, sought := batchOf(shape.key, shape.keys(c.first, c.step, c.count, rows)), allRows(c.count)
					for b.Loop() {
						if found := must(run.find(keys, sought, 8192)); len(found) != c.count {
							b.Fatalf("found %d keys, want %d", len(found), c.count)
						}
					}
				})
			}
		})
	}
}

func (r *sortedRun) benchmarkScan(b *testing.B) {
	task := rewrite.Task{Schema: r.key}
	for _, f := range r.files {
		task.Inputs = append(task.Inputs, f.Input)
	}
	engine := &rewrite.Engine{Store: r.ranges, Budget: budget.New(r.memory), Threads: 1}
	discard := func(*column.Batch) error { return nil }
	for b.Loop() {
		must(0, engine.Read(b.Context(), task, nil, func(*rewrite.Workspace) (rewrite.Consumer, error) { return discard, nil }))
	}
}
