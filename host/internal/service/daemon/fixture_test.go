package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/plugin/sandbox"
	"maintd/host/internal/service/api"
	"maintd/host/internal/service/catalogs"
	"maintd/host/internal/service/config"
	"maintd/host/internal/store"
	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
)

var (
	quiet = slog.New(slog.DiscardHandler)
	// fixtures has each fixture under its warehouse.
	fixtures sync.Map
)

// observed is a format whose catalogs show their storage calls to their fixture.
type observed struct{ table.Format }

func (o observed) OpenCatalog(ctx context.Context, settings table.CatalogSettings) (table.Catalog, error) {
	if f, ok := fixtures.Load(settings.Warehouse); ok {
		faulty := storetest.Wrap(settings.Store)
		faulty.Before(storetest.Every, storetest.Any, "", f.(*fixture).observe)
		settings.Store = faulty
		if wrap := f.(*fixture).wrapCatalog; wrap != nil {
			return wrap(must(o.Format.OpenCatalog(ctx, settings))), nil
		}
	}
	return o.Format.OpenCatalog(ctx, settings)
}

func observedFormats() map[string]table.Format {
	formats := catalogs.Formats()
	for name, format := range formats {
		formats[name] = observed{format}
	}
	return formats
}

func TestMain(m *testing.M) {
	if sandbox.IsChild() {
		os.Exit(sandbox.Serve())
	}
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// fixture is the catalog lake, with one database db, and a configuration for it.
type fixture struct {
	testing.TB
	format, dir string
	appenders   map[string]table.Appender
	rows        map[string]int64
	wrapCatalog func(table.Catalog) table.Catalog // nil for none

	mu    sync.Mutex
	calls []storetest.Call
	hook  func(storetest.Call) error
}

func eachFormat(t *testing.T, test func(*testing.T, *fixture)) {
	t.Parallel()
	for name := range catalogs.Formats() {
		t.Run(name, func(t *testing.T) { test(t, newFixture(t, name)) })
	}
}

func newFixture(t *testing.T, format string) *fixture {
	t.Parallel()
	f := unobserved(t, format)
	fixtures.Store(filepath.Join(f.dir, "lake"), f)
	return f
}

func unobserved(t testing.TB, format string) *fixture {
	f := &fixture{TB: t, format: format, dir: t.TempDir(), appenders: map[string]table.Appender{}, rows: map[string]int64{}}
	f.configure()
	return f
}

// configure writes the file. A line goes under the section that its prefix names:
// limits., catalogs.lake., plugins., or else the one rule.
func (f *fixture) configure(lines ...string) {
	top := []string{
		`daemon = { interval = "1m", discovery_interval = "1h" }`, "limits.threads = 2",
		fmt.Sprintf("catalogs.lake.format = %q", f.format), `catalogs.lake.warehouse = "lake"`,
	}
	rule := []string{"[[rules]]", `tables = "lake.*"`}
	for _, line := range lines {
		if strings.HasPrefix(line, "limits.") || strings.HasPrefix(line, "catalogs.") || strings.HasPrefix(line, "plugins.") {
			top = append(top, line)
		} else {
			rule = append(rule, line)
		}
	}
	check(os.WriteFile(filepath.Join(f.dir, "maintd.toml"), []byte(strings.Join(append(top, rule...), "\n")), 0o600))
}

func (f *fixture) stateDir() string { return filepath.Join(f.dir, ".maintd") }

func (f *fixture) location(name string) string {
	return filepath.Join(f.dir, "lake", map[string]string{"paimon": "db.db", "iceberg": "db"}[f.format], name)
}

// add commits files of one row each, to a table that it creates if need be.
func (f *fixture) add(name string, count int) {
	if f.appenders[name] == nil {
		f.appenders[name] = must(catalogs.Formats()[f.format].CreateSample(f.Context(), store.New(nil), f.location(name), table.Sample{
			Schema: schema.Schema{{ID: 1, Name: "id", Type: schema.Type{Kind: schema.Int64}, Required: true}},
		}))
	}
	files := make([][][]schema.Value, count)
	for i := range files {
		files[i] = [][]schema.Value{{f.rows[name]}}
		f.rows[name]++
	}
	check(f.appenders[name].Append(f.Context(), files))
}

func (f *fixture) open(name string) table.Table {
	settings := table.CatalogSettings{Type: "filesystem", Store: store.New(nil), Log: quiet}
	return must(catalogs.Formats()[f.format].OpenFolder(f.Context(), settings, f.location(name)))
}

// live returns a table's files, having checked that they exist and hold all rows.
func (f *fixture) live(name string) (locations []string) {
	f.Helper()
	var rows int64
	t := f.open(name)
	for _, unit := range must(t.Scan(f.Context(), table.ScanOptions{})).Units() {
		for _, file := range unit.Files {
			must(t.Store().Stat(f.Context(), file.Location))
			locations, rows = append(locations, file.Location), rows+file.Rows
		}
	}
	if rows != f.rows[name] {
		f.Errorf("%s has %d rows, want %d", name, rows, f.rows[name])
	}
	return locations
}

func (f *fixture) snapshots(name string) int {
	return len(must(f.open(name).Snapshots(f.Context(), "", time.Time{})))
}

func (f *fixture) observe(call storetest.Call) error {
	f.mu.Lock()
	f.calls = append(f.calls, call)
	hook := f.hook
	f.mu.Unlock()
	if hook == nil {
		return nil
	}
	return hook(call)
}

// before runs a hook ahead of the daemons' calls of one kind whose location has a text.
func (f *fixture) before(op storetest.Op, text string, hook func() error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hook = func(call storetest.Call) error {
		if hook != nil && (op == storetest.Any || call.Op == op) && strings.Contains(call.Location, text) {
			return hook()
		}
		return nil
	}
}

// gate stops such calls, whatever their context, until it is opened.
func (f *fixture) gate(op storetest.Op, text string) (reached <-chan struct{}, open func()) {
	arrivals, opened := make(chan struct{}, 1000), make(chan struct{})
	f.before(op, text, func() error {
		select {
		case <-opened:
		case arrivals <- struct{}{}:
			<-opened
		}
		return nil
	})
	open = sync.OnceFunc(func() { close(opened) })
	f.Cleanup(open)
	return arrivals, open
}

func (f *fixture) takeCalls() []storetest.Call {
	f.mu.Lock()
	defer f.mu.Unlock()
	calls := f.calls
	f.calls = nil
	return calls
}

// driven is a daemon whose rounds and jobs run only when a test says so.
type driven struct {
	*Daemon
	ctx    context.Context
	rounds *rounds
	stop   func()
}

func (f *fixture) start() *driven {
	d := must(New(f.Context(), must(config.Load(filepath.Join(f.dir, "maintd.toml"))), observedFormats(), "test", quiet))
	stop := sync.OnceFunc(func() { check(d.Close()) })
	f.Cleanup(stop)
	return &driven{d, f.Context(), d.newRounds(d.current, "lake"), stop}
}

func (d *driven) round() {
	d.rounds.start(d.ctx)
	d.rounds.unfinished.Wait()
}

func (d *driven) discover() {
	d.rounds.discovered = time.Time{}
	d.round()
}

// work runs jobs until none can start, and returns them as "table state", sorted.
func (d *driven) work() string {
	var ended []string
	d.mu.Lock()
	d.ended = func(j api.Job) { ended = append(ended, strings.TrimPrefix(j.Table, "lake.db.")+" "+string(j.State)) }
	d.mu.Unlock()
	for d.dispatch(d.ctx) {
		<-d.changed
	}
	d.running.Wait()
	slices.Sort(ended)
	return strings.Join(ended, ", ")
}

func (d *driven) cycle() string {
	d.round()
	return d.work()
}

// nextAt names the table whose job would start at a time.
func (d *driven) nextAt(at time.Time) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	if r := d.next(at); r != nil {
		return r.id.Table
	}
	return ""
}

func (d *driven) shown(name string) api.Table {
	tables := d.Tables()
	return tables[slices.IndexFunc(tables, func(t api.Table) bool { return t.Name == "lake.db."+name })]
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(5 * time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never happened that %s", what)
		}
	}
}
