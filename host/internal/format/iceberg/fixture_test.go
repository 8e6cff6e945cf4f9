package iceberg

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/iceberg/catalog"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/store"
	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
)

// fixture is a table of (id, p), partitioned by p. Only its handle has faults.
type fixture struct {
	*testing.T
	dir      string
	plain    store.Store
	faulty   *storetest.Faulty
	handle   table.Table
	appender table.Appender
	nextID   int64
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) refused(err error, class fault.Class, words string) {
	f.Helper()
	if err == nil || fault.ClassOf(err) != class || !strings.Contains(err.Error(), words) {
		f.Fatalf("want a %s error with %q, got %v", class.Code(), words, err)
	}
}

// newFixture starts with two commits, and two files in each of a and b.
func newFixture(t *testing.T, properties map[string]string) *fixture {
	f := &fixture{T: t, dir: filepath.Join(t.TempDir(), "db", "t"), plain: store.New(nil)}
	f.faulty = storetest.Wrap(f.plain)
	f.appender = must(Format.CreateSample(t.Context(), f.plain, f.dir, table.Sample{
		Schema:      schema.Schema{{ID: 1, Name: "id", Type: schema.Type{Kind: schema.Int64}}, {ID: 2, Name: "p", Type: schema.Type{Kind: schema.String}}},
		PartitionBy: []string{"p"}, Properties: properties,
	}))
	f.handle = must(Format.OpenFolder(t.Context(), table.CatalogSettings{Store: f.faulty}, f.dir))
	f.append("a", "b")
	f.append("a", "b")
	return f
}

// append commits a file of one row for each partition.
func (f *fixture) append(partitions ...string) {
	var files [][][]schema.Value
	for _, p := range partitions {
		f.nextID++
		files = append(files, [][]schema.Value{{f.nextID, p}})
	}
	f.check(f.appender.Append(f.Context(), files))
}

func (f *fixture) scan() *scan.Scan {
	f.Helper()
	s, err := f.table().scanner.Read(f.Context(), table.ScanOptions{})
	f.check(err)
	return s
}

func (f *fixture) metadata() *meta.Table { return f.scan().Metadata }

// expect checks the live files, all of which must exist, and their rows.
func (f *fixture) expect(files int) {
	f.Helper()
	var found int
	var rows int64
	s := f.scan()
	for _, unit := range s.Units() {
		for _, file := range unit.Files {
			_, err := os.Stat(file.Location)
			f.check(err)
			found, rows = found+1, rows+file.Rows
		}
	}
	if total := s.Info().Snapshot.Files; found != files || total != int64(files) || rows != f.nextID {
		f.Fatalf("%d files (%d by the summary) of %d rows, want %d of %d", found, total, rows, files, f.nextID)
	}
}

// prepared is the rewritten partition a, ready to commit.
type prepared struct {
	table.Compaction
	rewritten []table.Rewritten
}

func (f *fixture) prepare() prepared {
	s := f.scan()
	c, unit := must(f.table().NewCompaction(f.Context(), s)), &s.Units()[0]
	group := table.Group{Unit: unit, Files: unit.Files, Sizes: rewrite.Sizes{Split: 1 << 20, Max: 2 << 20}}
	engine := rewrite.Engine{Store: f.plain, Budget: budget.New(256 << 20)}
	outputs := must(engine.Run(f.Context(), must(c.EngineTask(f.Context(), group)), nil))
	return prepared{c, []table.Rewritten{{Group: group, Outputs: outputs}}}
}

func (f *fixture) commit(p prepared) error {
	_, err := p.Commit(f.Context(), p.rewritten, table.Origin{Version: "1.2", Planner: "binpack"})
	return err
}

func (f *fixture) metadataFiles() []string {
	names := must(fs.Glob(os.DirFS(f.dir), "metadata/*"))
	slices.Sort(names)
	return names
}

func decodeJSON(data []byte) (document object) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&document); err != nil {
		panic(err)
	}
	return document
}

// edit changes the current metadata file in place.
func (f *fixture) edit(change func(document object)) {
	current := f.metadata()
	document := decodeJSON(current.Stored)
	change(document)
	f.check(os.WriteFile(current.File, must(json.Marshal(document)), 0o600))
}

// wrapPointer changes how the table's catalog answers.
func (t *Table) wrapPointer(wrap func(catalog.Pointer) catalog.Pointer) {
	entry := t.Catalog.(*catalog.Entry)
	entry.Pointer = wrap(entry.Pointer)
}
