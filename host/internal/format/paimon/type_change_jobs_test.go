package paimon

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/option"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/paimon/compact"
	"maintd/host/internal/job"
	"maintd/host/internal/job/assess"
	compactjob "maintd/host/internal/job/compact"
	"maintd/host/internal/plugin/strategy"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// declareValue adds a schema with a third column, v.
func (f *fixture) declareValue(schemaID int, declared string) {
	fields := fmt.Sprintf(`[{"id":0,"name":"id","type":"BIGINT"},{"id":1,"name":"part","type":"STRING"},`+
		`{"id":2,"name":"v","type":%q}]`, declared)
	changes := map[string]any{"id": schemaID, "fields": json.RawMessage(fields)}
	f.editJSON("schema/schema-0", fmt.Sprintf("schema/schema-%d", schemaID), changes)
}

func (f *fixture) jobRun() *job.Run {
	executor := job.Executor{Budget: budget.New(256 << 20), Threads: 2, Log: slog.New(slog.DiscardHandler)}
	return &job.Run{Executor: executor, Definition: compactjob.Job, Target: job.Target{Name: "t", Table: f.rival().table}}
}

// compactAsJob leaves the choice of runs to the default planner.
func (f keyedFixture) compactAsJob(bad ...job.BadFile) (*compactjob.Result, []job.BadFile) {
	run := f.jobRun()
	plan := must(compactjob.MakePlan(f.Context(), run, compactjob.Request{
		Planner:  must(strategy.Open(f.Context(), strategy.Spec{Builtin: "sizetiered"})),
		Options:  must(option.Decode[compactjob.Tuning](nil)),
		BadFiles: bad,
	}))
	result, err := compactjob.Execute(f.Context(), run, plan, func(int64) {})
	if err != nil && len(run.Outcome.BadFiles) == 0 {
		f.Fatal(err)
	}
	return result, run.Outcome.BadFiles
}

// newRetractingFixture has a large old run, and enough small ones for a merge of those alone.
// One of them is a retraction with some value.
func newRetractingFixture(t *testing.T, retracted schema.Value) keyedFixture {
	f := newKeyedFixture(t, nil)
	f.declareValue(1, "STRING")
	ids := make([]int64, 20_000)
	for i := range ids {
		ids[i] = int64(1 + i*i)
	}
	f.putWith([]schema.Value{"1"}, 5, 0, ids...)
	f.putWith([]schema.Value{retracted}, 0, 1, -2)
	for sequence := range int64(5) {
		f.putWith([]schema.Value{"2"}, 0, 2+sequence, 1, 5)
	}
	return f
}

func TestAMergeTakesTheWholeBucketIfARetractionMayNotFit(t *testing.T) {
	for _, c := range []struct {
		retracted   schema.Value
		declared    string
		wantRemoved int
	}{
		{"x", "INT", 7},
		{nil, "STRING NOT NULL", 7},
		{"x", "VARCHAR(5)", 6},
	} {
		f := newRetractingFixture(t, c.retracted)
		f.declareValue(2, c.declared)

		result, bad := f.compactAsJob()

		if len(bad) > 0 || result.FilesRemoved != c.wantRemoved {
			t.Errorf("%s: got %+v with the bad files %v, want %d files merged", c.declared, result, bad, c.wantRemoved)
		}
	}
}

func TestAMergeIsNotWidenedToABadFile(t *testing.T) {
	f := newRetractingFixture(t, "3")
	f.declareValue(2, "INT")
	oldest := f.scan().Units()[0].Files[6]

	result, _ := f.compactAsJob(job.BadFile{Location: oldest.Location, Code: job.DamagedFile})

	if result.FilesRemoved != 6 {
		t.Errorf("got %+v, want the 6 newer files merged", result)
	}
}

func TestAMergeBlamesNoFileForAValueThatItDrops(t *testing.T) {
	f := newKeyedFixture(t, nil)
	f.declareValue(1, "STRING")
	for sequence, value := range []string{"x", "1", "2", "3", "4", "5"} {
		f.putWith([]schema.Value{value}, 0, int64(sequence), 1)
	}
	f.declareValue(2, "INT")
	files := f.scan().Units()[0].Files
	for _, file := range files[1:3] {
		must(0, os.Truncate(store.LocalPath(file.Location), 10))
	}

	_, bad := f.compactAsJob()

	if len(bad) != 1 || bad[0].Location != files[1].Location && bad[0].Location != files[2].Location {
		t.Errorf("blamed %v, want one of the truncated files", bad)
	}
}

func TestAChangelogNeedsOldValuesRepairedUnderTheOldType(t *testing.T) {
	for _, producer := range []string{"lookup", "full-compaction"} {
		f := newKeyedFixture(t, map[string]string{"changelog-producer": producer})
		f.declareValue(1, "STRING")
		f.putWith([]schema.Value{"x"}, 5, 0, 1)
		f.declareValue(2, "INT")
		for sequence := range int64(6) {
			f.putWith([]schema.Value{int64(7)}, 0, 1+sequence, 1)
		}
		const advice = "change the type back, repair the rows that have such values, compact, and change it again"
		if _, bad := f.compactAsJob(); len(bad) != 1 || !strings.Contains(bad[0].Reason, advice) {
			t.Fatalf("%s: the bad files are %v", producer, bad)
		}

		f.declareValue(3, "STRING")
		must(f.merge(7, 5).commit())
		f.declareValue(4, "INT")

		f.putWith([]schema.Value{int64(8)}, 0, 9, 1)
		must(f.merge(2, 5).commit())
		f.wantKeys(1)
	}
}

func TestATypeChangeDuringALookupConflictsIfOlderValuesWouldBeCastTwice(t *testing.T) {
	f := newKeyedFixture(t, map[string]string{"changelog-producer": "lookup"})
	f.declareValue(1, "BIGINT")
	f.putWith([]schema.Value{int64(300)}, 5, 0, 1)
	f.declareValue(2, "TINYINT")
	f.putWith([]schema.Value{int64(7)}, 0, 1, 1)
	p := f.merge(1, 4)
	f.declareValue(3, "BIGINT")
	p.wantRefused(fault.Conflict, `the type of column "v" changed`)
}

func TestRowsExpireThoughTheirTimeIsCast(t *testing.T) {
	f := newKeyedFixture(t, map[string]string{"record-level.expire-time": "1 h", "record-level.time-field": "v"})
	f.declareValue(1, "BIGINT")
	f.putWith([]schema.Value{int64(1000)}, 5, 0, 1)
	f.putWith([]schema.Value{time.Now().Unix()}, 5, 1, 2)
	f.declareValue(2, "TIMESTAMP(3)")

	must(f.merge(2, 5).commit())

	f.wantKeys(2)
	scan := f.scan()
	unit := &scan.Units()[0]
	again := must(must(compact.New(t.Context(), scan)).Prepare(table.Group{Unit: unit, Files: unit.Files, OutputLevel: 5}))
	if len(again.Parts) > 0 {
		t.Errorf("the rewritten file would be rewritten again: %+v", again.Parts)
	}
}

func TestATablesDefinitionChangesWithLengthsAndNotNull(t *testing.T) {
	f := newFixture(t, nil, 1)
	seen := map[string]string{}
	for i, declared := range []string{"VARCHAR(5)", "VARCHAR(6)", "VARCHAR(6) NOT NULL"} {
		f.declareValue(1+i, declared)
		definition := (&assess.Assessment{Tally: must(f.table.Tally(t.Context(), "", nil))}).Definition()
		if earlier, isSame := seen[definition]; isSame {
			t.Errorf("%s has the definition of %s", declared, earlier)
		}
		seen[definition] = declared
	}
}

func TestAWorkerCastsValues(t *testing.T) {
	t.Run("append", func(t *testing.T) {
		f := newFixture(t, nil, 300, 2)
		f.retype(1, "TIMESTAMP(3)")
		must(f.rewriteElsewhere(2, 0).commit())
		f.wantIDs(300_000, 2000)
	})
	t.Run("lookup", func(t *testing.T) {
		f := newKeyedFixture(t, map[string]string{"changelog-producer": "lookup"})
		f.declareValue(1, "STRING")
		f.putWith([]schema.Value{"1"}, 5, 0, 1, 2)
		f.putWith([]schema.Value{"overwritten"}, 0, 1, 1)
		f.declareValue(2, "INT")
		f.putWith([]schema.Value{int64(7)}, 0, 2, 1, 3)
		must(f.rewriteElsewhere(2, 4).commit())
		f.wantKeys(1, 2, 3)
	})
}
