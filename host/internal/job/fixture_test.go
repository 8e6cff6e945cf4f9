package job_test

import (
	"context"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/parquet/file"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/base/option"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/job"
	"maintd/host/internal/job/compact"
	"maintd/host/internal/plugin/strategy"
	"maintd/host/internal/service/catalogs"
	"maintd/host/internal/store"
	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
)

// fixture is a table with the columns id, part and payload, partitioned by part.
type fixture struct {
	t        *testing.T
	dir      string
	faults   *storetest.Faulty
	appender table.Appender
	executor job.Executor
	target   job.Target
	nextID   int64
}

func eachFormat(t *testing.T, test func(*testing.T, *fixture)) {
	for name := range catalogs.Formats() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newFixture(t, name))
		})
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newFixture(t *testing.T, formatName string) *fixture {
	return newFixtureAt(t, formatName, filepath.Join(t.TempDir(), "t"))
}

func newFixtureAt(t *testing.T, formatName, dir string) *fixture {
	log, format, files := slog.New(slog.DiscardHandler), catalogs.Formats()[formatName], store.New(nil)
	f := &fixture{t: t, dir: dir, faults: storetest.Wrap(files)}
	f.appender = must(format.CreateSample(t.Context(), files, f.dir, table.Sample{
		Schema: schema.Schema{
			{ID: 1, Name: "id", Type: schema.Type{Kind: schema.Int64}, Required: true},
			{ID: 2, Name: "part", Type: schema.Type{Kind: schema.String}},
			{ID: 3, Name: "payload", Type: schema.Type{Kind: schema.Binary}},
		},
		PartitionBy: []string{"part"},
	}))
	settings := table.CatalogSettings{Type: "filesystem", Store: f.faults, Log: log}
	f.target = job.Target{Name: "t", Table: must(format.OpenFolder(t.Context(), settings, f.dir))}
	f.executor = job.Executor{Budget: budget.New(256 << 20), Threads: 2, Plugins: strategy.NewLibrary(nil, nil, log), Log: log}
	return f
}

// run is for calling a job's steps directly.
func (f *fixture) run() *job.Run {
	return &job.Run{Executor: f.executor, Definition: compact.Job, Target: f.target}
}

// perform resolves a request as every route does, and executes it.
func perform[R job.Result](f *fixture, d *job.Definition, request job.Request) (R, error) {
	result, err := must(f.executor.Prepare(f.t.Context(), d, f.target, request, nil)).Execute(f.t.Context())
	typed, _ := result.(R)
	return typed, err
}

func dryRun() map[string]string { return map[string]string{"dry-run": "true"} }

// add commits files to a partition, each with one row for every payload.
func (f *fixture) add(part string, count int, payloads func() [][]byte) {
	files := make([][][]schema.Value, count)
	for i := range files {
		for _, payload := range payloads() {
			files[i] = append(files[i], []schema.Value{f.nextID, part, payload})
			f.nextID++
		}
	}
	if err := f.appender.Append(f.t.Context(), files); err != nil {
		f.t.Fatal(err)
	}
}

func tiny() [][]byte { return [][]byte{[]byte("a"), []byte("b")} }

// noise returns payloads that do not compress. One seed always gives the same.
func noise(seed byte, bytes int) [][]byte {
	random := rand.NewChaCha8([32]byte{seed})
	payloads := make([][]byte, bytes/500)
	for i := range payloads {
		payloads[i] = make([]byte, 500)
		_, _ = random.Read(payloads[i])
	}
	return payloads
}

// request asks binpack for a plan, with options as name, value, ...
func (f *fixture) request(options ...string) compact.Request {
	request := compact.Request{
		Planner:        must(strategy.Open(f.t.Context(), strategy.Spec{Builtin: "binpack"})),
		PlannerOptions: map[string]string{},
		Options:        must(option.Decode[compact.Tuning](nil)),
	}
	for pair := range slices.Chunk(options, 2) {
		request.PlannerOptions[pair[0]] = pair[1]
	}
	return request
}

func (f *fixture) plan(request compact.Request) *compact.Plan {
	return must(compact.MakePlan(f.t.Context(), f.run(), request))
}

func (f *fixture) execute(ctx context.Context, plan *compact.Plan) (*compact.Result, error) {
	return compact.Execute(ctx, f.run(), plan, func(int64) {})
}

func (f *fixture) compact(request compact.Request) *compact.Result {
	return must(f.execute(f.t.Context(), f.plan(request)))
}

func (f *fixture) live() []*table.File {
	var files []*table.File
	for _, unit := range must(f.table().Scan(f.t.Context(), table.ScanOptions{})).Units() {
		files = append(files, unit.Files...)
	}
	return files
}

// storedIDs returns each live file's ids as they are stored, the file with the lowest first id first.
// It uses another reader than the engine's.
func (f *fixture) storedIDs() (files [][]int64) {
	for _, live := range f.live() {
		var ids []int64
		reader := must(file.OpenParquetFile(strings.TrimPrefix(live.Location, "file:"), false))
		for group := range reader.NumRowGroups() {
			values := make([]int64, reader.RowGroup(group).NumRows())
			column := must(reader.RowGroup(group).Column(0)).(*file.Int64ColumnChunkReader)
			_, n, _ := column.ReadBatch(int64(len(values)), values, nil, nil)
			ids = append(ids, values[:n]...)
		}
		_ = reader.Close()
		files = append(files, ids)
	}
	slices.SortFunc(files, slices.Compare)
	return files
}

func (f *fixture) expectAllRows() {
	f.t.Helper()
	ids := slices.Concat(f.storedIDs()...)
	slices.Sort(ids)
	if int64(len(ids)) != f.nextID || int64(len(slices.Compact(ids))) != f.nextID || ids[len(ids)-1] != f.nextID-1 {
		f.t.Errorf("the table holds %d rows; want the ids 0 to %d, each once", len(ids), f.nextID-1)
	}
}

func (f *fixture) filesOnDisk() []string {
	var paths []string
	err := filepath.WalkDir(f.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return err
	})
	return must(paths, err)
}

func (f *fixture) newFiles(before []string) []string {
	return slices.DeleteFunc(f.filesOnDisk(), func(path string) bool { return slices.Contains(before, path) })
}

func skippedAs(skipped job.Skips, code string) int {
	count := 0
	for _, skip := range skipped {
		if skip.Code == code {
			count += len(skip.Files)
		}
	}
	return count
}

func (f *fixture) table() table.Table { return f.target.Table.(table.Table) }
