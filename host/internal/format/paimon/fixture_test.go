package paimon

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/parquet/file"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/retry"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/paimon/commit"
	"maintd/host/internal/format/paimon/compact"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/scan"
	"maintd/host/internal/store"
	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fixture is a sample table of (id, part), partitioned by part.
type fixture struct {
	testing.TB
	dir    string
	disk   store.Store
	writer table.Appender
	// faults lies between the table and the disk; the writer goes around it.
	faults *storetest.Faulty
	table  *Table
}

// newFixture commits a file for each id, in partition a.
func newFixture(t testing.TB, options map[string]string, ids ...int64) *fixture {
	f := &fixture{TB: t, dir: filepath.Join(t.TempDir(), "db.db", "t"), disk: store.New(nil)}
	columns := schema.Schema{{ID: 0, Name: "id", Type: schema.Type{Kind: schema.Int64}}, {ID: 1, Name: "part", Type: schema.Type{Kind: schema.String}}}
	f.writer = must(Format.CreateSample(t.Context(), f.disk, f.dir, table.Sample{Schema: columns, PartitionBy: []string{"part"}, Properties: options}))
	f.reopen()
	f.append(ids...)
	return f
}

func openForTest(st store.Store, location string) *Table {
	return newTable(newCatalogSettings(table.CatalogSettings{Store: st}), location, commit.FilePublisher{})
}

func (f *fixture) reopen() {
	f.faults = storetest.Wrap(f.disk)
	f.table = openForTest(f.faults, f.dir)
	f.table.Retry = retry.Policy{Limit: 5}
}

// rival is another handle on the table, with no faults.
func (f *fixture) rival() *fixture {
	other := *f
	other.reopen()
	return &other
}

func (f *fixture) append(ids ...int64) {
	for _, id := range ids {
		must(0, f.writer.Append(f.Context(), [][][]schema.Value{{{id, "a"}}}))
	}
}

func (f *fixture) main() *meta.Branch { return f.rival().table.Main() }

func (f *fixture) head() *meta.Snapshot {
	return must(commit.FilePublisher{}.Latest(f.Context(), f.main()))
}

func (f *fixture) scan() *scan.Scan {
	return must(scan.Read(f.Context(), f.table.Table, table.ScanOptions{}))
}

// pending is a compaction whose outputs are written.
type pending struct {
	*fixture
	compaction table.Compaction
	rewritten  []table.Rewritten
}

// rewrite merges the first files of the first unit.
func (f *fixture) rewrite(files int) pending {
	scan := f.scan()
	compaction := must(compact.New(f.Context(), scan))
	group := table.Group{Unit: &scan.Units()[0], Files: scan.Units()[0].Files[:files]}
	engine := &rewrite.Engine{Store: f.disk, Budget: budget.New(256 << 20)}
	outputs := must(engine.Run(f.Context(), must(compaction.EngineTask(f.Context(), group)), nil))
	return pending{f, compaction, []table.Rewritten{{Group: group, Outputs: outputs}}}
}

func (p pending) commit() (int64, error) {
	return p.compaction.Commit(p.Context(), p.rewritten, table.Origin{Version: "1", Planner: "binpack"})
}

// wantRefused checks that a commit fails, and leaves no trace.
func (p pending) wantRefused(class fault.Class, message string) {
	p.Helper()
	before := p.files()
	if _, err := p.commit(); err == nil || fault.ClassOf(err) != class || !strings.Contains(err.Error(), message) {
		p.Fatalf("got %v, want an error of class %s about %q", err, class.Code(), message)
	}
	if after := p.files(); !slices.Equal(before, after) {
		p.Fatalf("the files changed from %v to %v", before, after)
	}
}

// wantIDs reads the live files in order, with another library than the rewrite's.
func (f *fixture) wantIDs(want ...int64) {
	f.Helper()
	var got []int64
	for _, unit := range f.rival().scan().Units() {
		for _, live := range unit.Files {
			reader := must(file.OpenParquetFile(live.Location, false))
			ids := make([]int64, live.Rows)
			_, n, err := must(reader.RowGroup(0).Column(0)).(*file.Int64ColumnChunkReader).ReadBatch(live.Rows, ids, make([]int16, live.Rows), nil)
			got = append(got, ids[:must(n, err)]...)
			reader.Close()
		}
	}
	if !slices.Equal(got, want) {
		f.Fatalf("the table has the ids %v, want %v", got, want)
	}
}

func (f *fixture) files() (paths []string) {
	must(0, filepath.WalkDir(f.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func (f *fixture) path(name string) string { return filepath.Join(f.dir, name) }

// editJSON copies a metadata file with some keys changed.
func (f *fixture) editJSON(from, to string, changes map[string]any) {
	var object map[string]json.RawMessage
	must(0, json.Unmarshal(must(os.ReadFile(f.path(from))), &object))
	for key, value := range changes {
		object[key] = must(json.Marshal(value))
	}
	must(0, os.WriteFile(f.path(to), must(json.MarshalIndent(object, "", "  ")), 0o644))
}

func (f *fixture) allEntries() (entries []manifest.Entry) {
	for _, meta := range f.rival().scan().Manifests {
		must(0, f.main().ReadAndCacheEntries(f.Context(), meta, func(entry *manifest.Entry) error {
			entries = append(entries, *entry)
			return nil
		}))
	}
	return entries
}

// commitEntries stands in for a writer that does what samples cannot.
func (f *fixture) commitEntries(entries ...manifest.Entry) {
	must(commit.Run(f.Context(), f.main(), &addition{added: entries}, table.Origin{}))
}
