package paimon

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/format/paimon/binaryrow"
	"maintd/host/internal/format/paimon/commit"
	"maintd/host/internal/format/paimon/compact"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/table"
)

// keyedFixture is the sample table with id as its key. A negative id stands for
// the deletion of its opposite.
type keyedFixture struct {
	*fixture
	partition []byte
}

func newKeyedFixture(t testing.TB, options map[string]string) keyedFixture {
	f := keyedFixture{fixture: newFixture(t, options, 0)}
	entry := f.allEntries()[0]
	entry.Kind, f.partition = manifest.Delete, entry.Partition
	f.commitEntries(entry)
	f.editJSON("schema/schema-0", "schema/schema-0", map[string]any{"primaryKeys": []string{"id", "part"}})
	return f
}

func (f keyedFixture) put(level int, sequence int64, ids ...int64) {
	f.putWith(nil, level, sequence, ids...)
}

// putWith gives each record the same values for the columns that a test has added.
func (f keyedFixture) putWith(added []schema.Value, level int, sequence int64, ids ...int64) {
	writer := must(compact.NewDataWriter(f.dir, must(f.main().LatestSchema(f.Context()))))
	task := writer.Task("part=a/bucket-0", rewrite.Sizes{})
	task.Schema = slices.Concat(schema.Schema{
		{ID: 1073741823, Name: "_KEY_id", Type: schema.Type{Kind: schema.Int64}},
		{ID: 2147483646, Name: "_SEQUENCE_NUMBER", Required: true, Type: schema.Type{Kind: schema.Int64}},
		{ID: 2147483645, Name: "_VALUE_KIND", Required: true, Type: schema.Type{Kind: schema.Int8}},
	}, writer.Schema.Columns)
	var deletions int64
	var rows [][]schema.Value
	for _, id := range ids {
		var kind int64
		if id < 0 {
			kind = 3
			deletions++
		}
		rows = append(rows, append([]schema.Value{max(id, -id), sequence, kind, max(id, -id), "a"}, added...))
	}
	output := must(rewrite.WriteRows(f.Context(), f.disk, task, rows))[0]
	file := must(writer.AppendFile(output, sequence, manifest.SourceCompact))
	file.Level, file.MaxSequence, file.DeleteRows = int32(level), sequence, &deletions
	keyTypes := []schema.Type{{Kind: schema.Int64}}
	file.MinKey = must(binaryrow.Encode(keyTypes, rows[0][:1]))
	file.MaxKey = must(binaryrow.Encode(keyTypes, rows[len(rows)-1][:1]))
	file.KeyStats = must(manifest.NewStats(keyTypes, rows[0][:1], rows[len(rows)-1][:1], []*int64{new(int64)}))
	f.commitEntries(manifest.Entry{Partition: f.partition, TotalBuckets: -1, File: file})
}

func (f keyedFixture) engine() *rewrite.Engine {
	return &rewrite.Engine{Store: f.disk, Budget: budget.New(256 << 20)}
}

// merge writes the outputs of the bucket's newest files.
func (f keyedFixture) merge(files, level int) pending {
	scan := f.scan()
	return f.mergeIn(must(compact.New(f.Context(), scan)), &scan.Units()[0], files, level)
}

func (f keyedFixture) mergeIn(compaction table.Compaction, unit *table.Unit, files, level int) pending {
	p := pending{fixture: f.fixture, compaction: compaction}
	p.compaction.(table.RowJudge).ReadWith(f.engine())
	group := table.Group{Unit: unit, Files: unit.Files[:files], OutputLevel: level}
	for _, part := range must(p.compaction.Prepare(group)).Parts {
		done := table.Rewritten{Group: part}
		if part.IsRead() {
			done.Outputs = must(f.engine().Run(f.Context(), must(p.compaction.EngineTask(f.Context(), part)), nil))
		}
		p.rewritten = append(p.rewritten, done)
	}
	return p
}

func (f keyedFixture) wantKeys(want ...int64) {
	f.Helper()
	scan := f.scan()
	var got []int64
	for i := range scan.Units() {
		reader := must(compact.New(f.Context(), scan))
		for _, task := range must(reader.ReadTasks(f.Context(), &scan.Units()[i], scan.Info().Schema[:1])) {
			must(0, f.engine().Read(f.Context(), task, nil, func(*rewrite.Workspace) (rewrite.Consumer, error) {
				return func(batch *column.Batch) error {
					for row := range batch.Rows {
						got = append(got, column.Int(batch.Columns[0].Scalar(row)))
					}
					return nil
				}, nil
			}))
		}
	}
	if !slices.Equal(got, want) {
		f.Errorf("the table shows %v, want %v", got, want)
	}
}

func TestRetractionsStayUntilNothingIsBeneathThem(t *testing.T) {
	f := newKeyedFixture(t, nil)
	f.put(5, 0, 1, 2, 3)
	f.put(0, 1, -1, 2)
	f.put(0, 2, -2, 4)
	must(f.merge(2, 4).commit())
	f.wantKeys(3, 4)

	must(f.merge(2, 5).commit())

	f.wantKeys(3, 4)
	if files := f.scan().Units()[0].Files; len(files) != 1 || files[0].Rows != 2 || files[0].Keys.Retractions != 0 {
		t.Errorf("the bucket has %d files, and the first %d rows", len(files), files[0].Rows)
	}
}

func TestAGroupIsCutAroundFilesThatNeedNoRewrite(t *testing.T) {
	file := func(level int, size, least, most, retractions int64) *table.File {
		return &table.File{Location: fmt.Sprint(least), Level: level, Size: size, Keys: &table.Keys{Min: []schema.Value{least}, Max: []schema.Value{most}, Retractions: retractions}}
	}
	const large = 1 << 30
	c := must(compact.New(t.Context(), newKeyedFixture(t, nil).scan()))
	mixed := []*table.File{
		file(0, 1, 3, 4, 0), file(0, 1, 7, 7, 0), file(0, large, 10, 11, 0), file(0, 1, 12, 12, 0), file(0, large, 30, 31, 1),
		file(5, large, 1, 3, 0), file(5, large, 20, 21, 0), file(5, 1, 40, 40, 0),
	}
	oneRun := []*table.File{file(5, 1, 1, 1, 0), file(5, 1, 2, 2, 0), file(5, 1, 3, 3, table.Unknown)}
	for want, group := range map[string]table.Group{
		"3 7 1 | 30 | up 10 12":          {Files: mixed},
		"3 7 1 | 10 | 12 | 20 | 30 | 40": {Files: mixed, RewriteAll: true},
		"3":                              {Files: oneRun},
	} {
		group.Unit, group.OutputLevel = &table.Unit{Files: group.Files}, 5
		var got []string
		for _, part := range must(c.Prepare(group)).Parts {
			got = append(got, "|")
			if part.Upgrade {
				got = append(got, "up")
			}
			for _, file := range part.Files {
				got = append(got, file.Location)
			}
		}
		if strings.Join(got[1:], " ") != want {
			t.Errorf("got %v, want %s", got[1:], want)
		}
	}
}

func TestWhatOthersCommitDuringAMerge(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(keyedFixture)
		conflict  string
		keys      []int64
	}{
		"newer records":                {func(f keyedFixture) { f.put(0, 9, 1, -3) }, "", []int64{1, 2}},
		"older records of other keys":  {func(f keyedFixture) { f.put(0, 0, 8) }, "", []int64{2, 3, 8}},
		"other keys at the same level": {func(f keyedFixture) { f.put(5, 9, 8) }, "", []int64{2, 3, 8}},
		"older than a dropped delete":  {func(f keyedFixture) { f.put(0, 0, 1) }, "would change a row", []int64{2, 3}},
		"older than a kept record":     {func(f keyedFixture) { f.put(0, 0, 2) }, "", []int64{2, 3}},
		"the same keys above level 0":  {func(f keyedFixture) { f.put(5, 9, 3, 4) }, "at level 5", []int64{2, 3, 4}},
		"the same merge":               {func(f keyedFixture) { must(f.merge(2, 5).commit()) }, "another commit removed", []int64{2, 3}},
		"another engine": {func(f keyedFixture) {
			f.editJSON("schema/schema-0", "schema/schema-1", map[string]any{"id": 1, "options": map[string]string{"ignore-delete": "true"}})
		}, "merge options changed", []int64{1, 2, 3}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newKeyedFixture(t, nil)
			f.put(0, 1, 1, 2)
			f.put(0, 2, -1, 3)
			p := f.merge(2, 5)
			c.meanwhile(f)
			if c.conflict == "" {
				must(p.commit())
			} else {
				p.wantRefused(fault.Conflict, c.conflict)
			}
			f.wantKeys(c.keys...)
		})
	}
}

// doubtingPublisher publishes, and then asks for another attempt as if it could not tell.
type doubtingPublisher struct{ commit.FilePublisher }

func (p doubtingPublisher) Publish(ctx context.Context, b *meta.Branch, proposed meta.Proposal) (meta.Outcome, error) {
	must(p.FilePublisher.Publish(ctx, b, proposed))
	return meta.Uncertain, meta.ErrLostRace
}

func TestACommitWithNoNewFileKnowsItselfOnARetry(t *testing.T) {
	for name, id := range map[string]int64{"an upgrade": 1, "only deletions": -1} {
		f := newKeyedFixture(t, nil)
		f.put(0, 1, id)
		f.table.Publisher = doubtingPublisher{}
		p, want := f.merge(1, 5), f.head().ID+1
		if got, err := p.commit(); err != nil || got != want || f.head().ID != want {
			t.Errorf("%s: got snapshot %d and %v with the head at %d, want snapshot %d", name, got, err, f.head().ID, want)
		}
		p.wantRefused(fault.Conflict, "another commit removed")
	}
}

func TestAnUpgradeDeletesFirstAndKeepsTheWholeRecord(t *testing.T) {
	f := newKeyedFixture(t, map[string]string{"manifest.delete-file-drop-stats": "true"})
	f.put(0, 1, 1, 2)

	must(f.merge(1, 5).commit())

	entries := f.allEntries()
	written, deleted, upgraded := entries[len(entries)-3], entries[len(entries)-2], entries[len(entries)-1]
	if deleted.Kind != manifest.Delete || deleted.Identity() != written.Identity() || !reflect.DeepEqual(deleted.File.ValueStats, manifest.EmptyStats()) {
		t.Errorf("the DELETE is %+v", deleted)
	}
	written.File.Level = 5
	if !reflect.DeepEqual(upgraded, written) {
		t.Errorf("got %+v, want %+v", upgraded, written)
	}
}

func TestFirstRowTablesShowNothingOfLevel0(t *testing.T) {
	f := newKeyedFixture(t, map[string]string{"merge-engine": "first-row"})
	f.put(5, 0, 1)
	f.put(0, 1, 1, 2)
	f.wantKeys(1)

	must(f.merge(1, 4).commit())

	f.wantKeys(1, 2)
	if files := f.scan().Units()[0].Files; files[0].Rows != 1 {
		t.Errorf("level 4 has %d rows, so a key is at two levels", files[0].Rows)
	}
}

func TestPlannersLearnTheTablesOptionsForRuns(t *testing.T) {
	got := newKeyedFixture(t, map[string]string{
		"merge-engine": "first-row", "compaction.total-size-threshold": "2 kb", "compaction.offpeak.start.hour": "22", "compaction.optimization-interval": "1 h",
	}).scan().Info().PlannerDefaults
	want := maps.Clone(got)
	maps.Copy(want, map[string]string{
		"lookup-compact": "radical", "compaction.force-up-level-0": "true", "compaction.total-size-threshold": "2048",
		"compaction.offpeak.start.hour": "22", "compaction.optimization-interval": "1h0m0s", "target-file-size-bytes": "134217728",
	})
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
