package daemon

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/job/compact"
	"maintd/host/internal/service/api"
	"maintd/host/internal/service/catalogs"
	"maintd/host/internal/store"
	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
)

const hasDeadline = `options.threshold.erase-within = "10h"`

// oldDelete is a delete of long ago in one file. It makes catalogs, tables and scans that show it.
type oldDelete struct {
	location string
	why      *table.Skip // nil if the file can be rewritten
	isErased atomic.Bool
}

type catalogWithDelete struct {
	table.Catalog
	*oldDelete
}

type tableWithDelete struct {
	table.Table
	*oldDelete
}

type scanWithDelete struct {
	table.Scan
	dates table.DeleteDates
}

func (c catalogWithDelete) Load(ctx context.Context, id table.Identifier) (table.Handle, error) {
	return tableWithDelete{must(c.Catalog.Load(ctx, id)).(table.Table), c.oldDelete}, nil
}

func (t tableWithDelete) Tally(ctx context.Context, branch string, saved []byte) (*table.Tally, error) {
	tally, err := t.Table.Tally(ctx, branch, saved)
	if err == nil && !t.isErased.Load() {
		for i := range tally.Partitions {
			if p := &tally.Partitions[i]; len(p.Partition.Values) == 0 || p.Partition.Values[0] == int64(0) {
				p.OldestDelete = table.LongAgo
			}
		}
	}
	return tally, err
}

func (t tableWithDelete) Scan(ctx context.Context, options table.ScanOptions) (table.Scan, error) {
	scan := scanWithDelete{must(t.Table.Scan(ctx, options)), table.DeleteDates{}}
	for _, file := range scan.Units()[0].Files {
		if file.Location == t.location {
			file.SkipReason, scan.dates[file] = t.why, table.DeleteDate{Held: table.LongAgo}
		}
	}
	return scan, nil
}

func (s scanWithDelete) DateDeletes(context.Context, []byte) (table.DeleteDates, error) {
	return s.dates, nil
}

// withOldDelete makes the table t of one file.
func withOldDelete(t *testing.T, why *table.Skip) (*fixture, *oldDelete) {
	f := newFixture(t, "iceberg")
	f.configure(`jobs = ["compact"]`, hasDeadline)
	f.add("t", 1)
	old := &oldDelete{location: f.live("t")[0], why: why}
	f.wrapCatalog = func(c table.Catalog) table.Catalog { return catalogWithDelete{c, old} }
	return f, old
}

func expectErasureBlocked(t *testing.T, d *driven) {
	t.Helper()
	shown := d.shown("t")
	expect(t, "state", shown.State, api.Blocked)
	expectText(t, "why", shown.Why, "past the erasure deadline, but it is ORC")
	expectText(t, "the verdict", shown.Verdicts[0].Blocked, "it is ORC")
}

func TestAnErasureThatCannotBeDoneWaitsWhateverIsCommitted(t *testing.T) {
	f, old := withOldDelete(t, &table.Skip{Code: "orc", Reason: "it is ORC"})
	d := f.start()
	expect(t, "jobs", d.cycle(), "t nothing_to_do")
	f.add("t", 1)
	expect(t, "jobs after a commit", d.cycle(), "")
	expectErasureBlocked(t, d)
	d.stop()

	d = f.start()
	expect(t, "jobs after a restart", d.cycle(), "")
	expectErasureBlocked(t, d)

	w := d.tables["lake.db.t"]
	b := w.Blocks[erasureKey]
	expect(t, "the next look", w.Recheck.Equal(b.Retry), true)
	b.Retry, w.Recheck = time.Now(), time.Now()
	w.noteBlock(erasureKey, &b)
	d.round()
	expectErasureBlocked(t, d)
	expect(t, "jobs at the retry", d.work(), "t nothing_to_do")
	expect(t, "jobs after the retry", d.cycle(), "")

	old.isErased.Store(true)
	f.add("t", 1)
	d.round()
	expect(t, "state without the delete", d.shown("t").State, api.Healthy)
}

func TestMergesBesideABlockedErasureAreOrdinary(t *testing.T) {
	f, _ := withOldDelete(t, &table.Skip{Code: "orc", Reason: "it is ORC"})
	f.add("t", 6)
	d := f.start()
	expect(t, "the job that merges and cannot erase", d.cycle(), "t done")
	expectErasureBlocked(t, d)

	f.add("t", 6)
	d.round()
	expect(t, "the next merge is urgent", d.tables["lake.db.t"].dueCompaction().isUrgent, false)
	expect(t, "jobs", d.work(), "t done")
	expectErasureBlocked(t, d)
	expect(t, "jobs at the next look", d.cycle(), "")
	expectErasureBlocked(t, d)
}

func TestAnOverdueDeleteOutsideTheRulesConditionWaitsToo(t *testing.T) {
	f := newFixture(t, "iceberg")
	f.configure(`jobs = ["compact"]`, hasDeadline, `options.compact.where = "id > 0"`)
	f.appenders["t"] = must(catalogs.Formats()[f.format].CreateSample(t.Context(), store.New(nil), f.location("t"), table.Sample{
		Schema: schema.Schema{{ID: 1, Name: "id", Type: schema.Type{Kind: schema.Int64}, Required: true}}, PartitionBy: []string{"id"},
	}))
	f.add("t", 1)
	old := &oldDelete{location: f.live("t")[0]}
	f.wrapCatalog = func(c table.Catalog) table.Catalog { return catalogWithDelete{c, old} }
	d := f.start()
	expect(t, "jobs", d.cycle(), "t nothing_to_do")
	f.add("t", 1)
	expect(t, "jobs after a commit", d.cycle(), "")
	expectText(t, "why", d.shown("t").Why, "past the erasure deadline, but no row can match")
}

func TestAnUrgentErasureThatFailsBacksOffAsUsual(t *testing.T) {
	f, _ := withOldDelete(t, nil)
	d := f.start()
	d.round()
	w := d.tables["lake.db.t"]
	w.setBackoff(compact.Name+urgentSuffix, backoff{Failures: 10})
	f.before(storetest.Any, "/data/", func() error { return errDefect })
	expect(t, "jobs", d.work(), "t failed")
	d.round()
	expect(t, "half an hour later", d.nextAt(time.Now().Add(30*time.Minute)), "")
	expect(t, "an hour later", d.nextAt(time.Now().Add(longestBackoff)), "t")
}
