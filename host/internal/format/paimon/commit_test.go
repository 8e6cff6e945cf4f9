package paimon

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/paimon/commit"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/scan"
	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
)

// beforePublishing runs once, after a commit's last look at its parent.
func (f *fixture) beforePublishing(do func()) {
	f.faults.Before(1, storetest.WriteIfAbsent, "snapshot-", func(storetest.Call) error {
		do()
		return nil
	})
}

func TestAnInsertBetweenPlanAndCommitSurvives(t *testing.T) {
	f := newFixture(t, nil, 1, 2, 3, 4)
	p := f.rewrite(4)
	f.append(666)
	if id := must(p.commit()); id != 6 || string(must(os.ReadFile(f.path("snapshot/LATEST")))) != "6" {
		t.Errorf("committed snapshot %d", id)
	}
	f.wantIDs(1, 2, 3, 4, 666)
	if files := f.scan().Units()[0].Files; len(files) != 2 || *f.head().TotalRecordCount != 5 {
		t.Errorf("%d files hold %d rows", len(files), *f.head().TotalRecordCount)
	}
}

func TestALostRaceIsRetriedAndLeavesNoStrayList(t *testing.T) {
	f := newFixture(t, nil, 1, 2)
	p := f.rewrite(2)
	f.beforePublishing(func() { f.append(3) })
	if id := must(p.commit()); id != 4 {
		t.Errorf("committed snapshot %d", id)
	}
	f.wantIDs(1, 2, 3)
	if files := must(os.ReadDir(f.path("manifest"))); len(files) != 4*3 {
		t.Errorf("four commits left %d files in the manifest folder", len(files))
	}
}

func TestCommittersThatStartTogetherAllLand(t *testing.T) {
	f := newFixture(t, nil, 1, 2)
	f.table.Retry = openForTest(f.disk, f.dir).Retry
	p := f.rewrite(2)
	var both sync.WaitGroup
	both.Go(func() { must(p.commit()) })
	both.Go(func() { f.append(3, 4, 5) })
	both.Wait()
	f.wantIDs(1, 2, 3, 4, 5)
}

func TestACommitGivesUpOnATableThatIsNeverQuiet(t *testing.T) {
	f := newFixture(t, nil, 1, 2)
	p := f.rewrite(2)
	f.faults.Before(storetest.Every, storetest.WriteIfAbsent, "snapshot-", func(storetest.Call) error {
		f.append(9)
		return nil
	})
	if _, err := p.commit(); fault.ClassOf(err) != fault.Conflict {
		t.Errorf("got %v", err)
	}
	f.wantIDs(1, 2, 9, 9, 9, 9, 9)
}

func TestConcurrentChangesThatConflict(t *testing.T) {
	cases := map[string]struct {
		change  func(*fixture)
		class   fault.Class
		message string
	}{
		"another compaction": {func(f *fixture) { must(f.rival().rewrite(2).commit()) }, fault.Conflict, "removed"},
		"a dropped partition": {func(f *fixture) {
			entries := f.allEntries()
			entries[0].Kind, entries[1].Kind = manifest.Delete, manifest.Delete
			f.commitEntries(entries...)
		}, fault.Conflict, "removed"},
		"a rollback": {func(f *fixture) { os.Remove(f.path("snapshot/snapshot-2")) }, fault.Conflict, "rollback"},
		"a reused id": {func(f *fixture) {
			os.Remove(f.path("snapshot/snapshot-2"))
			f.append(7)
		}, fault.Conflict, "rollback"},
		"a file committed twice": {func(f *fixture) { f.commitEntries(f.allEntries()[0]) }, fault.Conflict, "3 entries"},
		"more buckets": {func(f *fixture) {
			entry := f.allEntries()[0]
			entry.File.Name, entry.TotalBuckets = "other.parquet", 2
			f.commitEntries(entry)
		}, fault.Conflict, "number of buckets"},
		"a replaced schema": {func(f *fixture) {
			f.editJSON("schema/schema-0", "schema/schema-0", map[string]any{"options": map[string]string{}})
		}, fault.Conflict, "schema 0"},
		"deletion vectors turned on": {func(f *fixture) {
			f.editJSON("schema/schema-0", "schema/schema-1", map[string]any{"id": 1, "options": map[string]string{"deletion-vectors.enabled": "TRUE"}})
		}, fault.Conflict, "deletion vectors"},
		"a newer snapshot version": {func(f *fixture) {
			f.editJSON("snapshot/snapshot-2", "snapshot/snapshot-2", map[string]any{"version": 4})
		}, fault.Unsupported, "version 4"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, map[string]string{"bucket": "1"}, 1, 2)
			p := f.rewrite(2)
			c.change(f)
			p.wantRefused(c.class, c.message)
		})
	}
}

func TestAParentThatIsRolledBackDuringAnAttemptIsNotBuiltOn(t *testing.T) {
	f := newFixture(t, nil, 1, 2, 3)
	p := f.rewrite(2)
	f.faults.Before(1, storetest.Write, "manifest-list", func(storetest.Call) error {
		os.Remove(f.path("snapshot/snapshot-3"))
		f.append(4)
		return nil
	})
	must(p.commit())
	f.wantIDs(1, 2, 4)
}

func TestPublishingIntoExpiredHistoryIsNotSuccess(t *testing.T) {
	f := newFixture(t, nil, 1, 2)
	p := f.rewrite(2)
	f.beforePublishing(func() {
		f.append(3, 4)
		for _, id := range []string{"1", "2", "3"} {
			os.Remove(f.path("snapshot/snapshot-" + id))
		}
	})
	if _, err := p.commit(); fault.ClassOf(err) != fault.Unknown {
		t.Errorf("got %v", err)
	}
	f.wantIDs(1, 2, 3, 4)
}

func TestOutputsKeepTheirSchemaWhenAColumnIsAddedMeanwhile(t *testing.T) {
	f := newFixture(t, nil, 1, 2)
	p := f.rewrite(2)
	f.editJSON("schema/schema-0", "schema/schema-1", map[string]any{"id": 1, "fields": json.RawMessage(
		`[{"id":0,"name":"id","type":"BIGINT"},{"id":1,"name":"part","type":"STRING"},{"id":2,"name":"late","type":"INT"}]`)})
	must(p.commit())
	if output := scan.LiveFileOf(f.scan().Units()[0].Files[0]); output.Schema.ID != 0 || f.head().SchemaID != 1 {
		t.Errorf("the output has schema %d, and the snapshot %d", output.Schema.ID, f.head().SchemaID)
	}
}

func TestASnapshotInheritsOnlyWhatItShould(t *testing.T) {
	f := newFixture(t, nil, 1, 2)
	must(0, f.disk.Write(t.Context(), f.path("statistics/stat-0"), []byte(`{"schemaId":0}`)))
	f.editJSON("snapshot/snapshot-2", "snapshot/snapshot-2", map[string]any{
		"watermark": 7, "nextRowId": 0, "statistics": "stat-0", "numFiles": 2, "future": true, "operation": "WRITE",
		"changelogManifestList": "list", "properties": map[string]string{"theirs": "x", "sequence.generation.max-sequence-number": "40"},
	})
	parent := f.head()
	must(f.rewrite(2).commit())

	var keys map[string]any
	head := f.head()
	must(0, json.Unmarshal(head.Raw, &keys))
	want := strings.Fields(`baseManifestList baseManifestListSize commitIdentifier commitKind commitUser deltaManifestList
		deltaManifestListSize deltaRecordCount id nextRowId numFiles properties schemaId statistics timeMillis totalFileSizeInBytes totalRecordCount uuid
		version watermark writerVersion`)
	if got := slices.Sorted(maps.Keys(keys)); !slices.Equal(got, want) {
		t.Errorf("the keys are %v", got)
	}
	if !maps.Equal(head.Properties, map[string]string{"maintd.planner": "binpack", "sequence.generation.max-sequence-number": "40"}) {
		t.Errorf("the properties are %v", head.Properties)
	}
	if head.CommitKind != "COMPACT" || !strings.HasPrefix(head.CommitUser, "maintd_") || head.CommitUser == parent.CommitUser {
		t.Errorf("a %s commit by %s", head.CommitKind, head.CommitUser)
	}

	f.editJSON("schema/schema-0", "schema/schema-1", map[string]any{"id": 1})
	must(f.rewrite(1).commit())
	if f.head().Statistics != "" {
		t.Error("statistics of an older schema were kept")
	}
}

func TestTheParentAndOurOwnIDAreFencedBeforeTheyAreRead(t *testing.T) {
	f := newFixture(t, nil, 1, 2)
	p := f.rewrite(2)
	for _, name := range []string{".snapshot-2.x.tmp", ".snapshot-3.x.tmp", ".snapshot-30.x.tmp", ".snapshot-4.x.tmp"} {
		must(0, os.WriteFile(f.path("snapshot/"+name), nil, 0o644))
	}
	must(0, f.table.Authorize(f.Context())) // as a job does before its work
	start := len(f.faults.Calls())
	must(p.commit())

	var steps []string
	for _, call := range f.faults.Calls()[start:] {
		if name, ok := strings.CutPrefix(call.Location, f.path("snapshot")+"/"); ok && name != meta.LatestHint && call.Op != storetest.Stat {
			steps = append(steps, string(call.Op)+" "+name)
		}
	}
	want := []string{
		"Delete .snapshot-2.x.tmp", "Read snapshot-2", "Read snapshot-2",
		"WriteIfAbsent snapshot-3", "Delete .snapshot-3.x.tmp", "Read snapshot-3", "Read snapshot-2",
	}
	if !slices.Equal(steps, want) {
		t.Errorf("the steps are %q", steps)
	}
}

func TestTheFenceFindsEverySpellingOfALocalFolder(t *testing.T) {
	f := newFixture(t, nil, 1)
	for _, scheme := range []string{"file:", "file://", "file://localhost"} {
		must(0, os.WriteFile(f.path("snapshot/.snapshot-1.x.tmp"), nil, 0o644))
		must(commit.FilePublisher{}.Head(t.Context(), openForTest(f.disk, scheme+f.dir).Main()))
		if _, err := os.Stat(f.path("snapshot/.snapshot-1.x.tmp")); err == nil {
			t.Errorf("%s: the file is still there", scheme)
		}
	}
}

// replaceOurSnapshot lets a writer's rename land on snapshot 3 just before the
// fence, after meanwhile has run.
func (f *fixture) replaceOurSnapshot(meanwhile func()) {
	f.append(3)
	must(0, os.Rename(f.path("snapshot/snapshot-3"), f.path("snapshot/.snapshot-3.x.tmp")))
	f.faults.Before(1, storetest.Delete, ".snapshot-3.x.tmp", func(storetest.Call) error {
		ours := must(os.ReadFile(f.path("snapshot/snapshot-3")))
		must(0, os.WriteFile(f.path("ours"), ours, 0o644))
		must(0, os.Rename(f.path("snapshot/.snapshot-3.x.tmp"), f.path("snapshot/snapshot-3")))
		meanwhile()
		return nil
	})
}

func TestASnapshotThatWasReplacedIsCommittedAgain(t *testing.T) {
	f := newFixture(t, nil, 1, 2)
	p := f.rewrite(2)
	f.replaceOurSnapshot(func() {})
	if id := must(p.commit()); id != 4 {
		t.Errorf("committed snapshot %d", id)
	}
	f.wantIDs(1, 2, 3)
}

func TestAReplacedSnapshotThatSomeoneBuiltOnIsNotCommittedTwice(t *testing.T) {
	f := newFixture(t, nil, 1, 2)
	p := f.rewrite(2)
	f.replaceOurSnapshot(func() { f.editJSON("ours", "snapshot/snapshot-4", map[string]any{"id": 4}) })
	if id := must(p.commit()); id != 4 || f.head().ID != 4 {
		t.Errorf("committed snapshot %d of %d", id, f.head().ID)
	}
	f.wantIDs(1, 2)
}

func TestOutputsOfAReplacedSnapshotAreNeverGivenUp(t *testing.T) {
	f := newFixture(t, nil, 1, 2)
	p := f.rewrite(2)
	f.replaceOurSnapshot(func() { must(f.rival().rewrite(2).commit()) })
	if _, err := p.commit(); fault.ClassOf(err) != fault.Unknown {
		t.Errorf("got %v", err)
	}
}

func TestStorageThatFailsFromSomeCallOnNeverMisreportsTheOutcome(t *testing.T) {
	template := newFixture(t, nil, 1, 2)
	p := template.rewrite(2)
	pristine := t.TempDir()
	must(0, os.CopyFS(pristine, os.DirFS(template.dir)))
	start := len(template.faults.Calls())
	must(p.commit())
	calls := len(template.faults.Calls()) - start

	f := template
	faults := map[string]func(n int){
		"one failure":    func(n int) { f.faults.FailAt(n, storetest.Any, "") },
		"one lost reply": func(n int) { f.faults.LoseReplyAt(n, storetest.Any, "") },
		"an outage": func(n int) {
			f.faults.Before(n, storetest.Any, "", func(storetest.Call) error {
				f.faults.FailAt(storetest.Every, storetest.Read, "")
				f.faults.LoseReplyAt(storetest.Every, storetest.WriteIfAbsent, "")
				return nil
			})
		},
	}
	for name, inject := range faults {
		outcomes := map[string]int{}
		for n := 1; n <= calls; n++ {
			must(0, errors.Join(os.RemoveAll(f.dir), os.CopyFS(f.dir, os.DirFS(pristine))))
			before := f.files()
			inject(n)
			_, err := p.commit()
			f.faults.Heal()
			f.wantIDs(1, 2)
			switch head := f.head().ID; {
			case err == nil && head == 3:
				outcomes["committed"]++
			case err != nil && fault.ClassOf(err) == fault.Unknown:
				outcomes["unknown"]++
			case err != nil && slices.Equal(before, f.files()):
				outcomes["failed"]++
			default:
				t.Errorf("%s at call %d: %v, with snapshot %d at the head and the files %v", name, n, err, head, f.files())
			}
		}
		if outcomes["committed"] == 0 || outcomes["failed"] == 0 || (outcomes["unknown"] > 0) != (name == "an outage") {
			t.Errorf("%s: %v", name, outcomes)
		}
	}
}

func TestASnapshotThatWasSentIsSettledDespiteCancellation(t *testing.T) {
	f := newFixture(t, nil, 1, 2)
	p := f.rewrite(2)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	f.beforePublishing(cancel)
	if id, err := p.compaction.Commit(ctx, p.rewritten, table.Origin{}); id != 3 || err != nil {
		t.Errorf("got %d, %v", id, err)
	}
}

func TestAReadOnlySnapshotFolderIsAPlainFailure(t *testing.T) {
	f := newFixture(t, nil, 1, 2)
	p := f.rewrite(2)
	f.faults.Before(storetest.Every, storetest.WriteIfAbsent, "", func(storetest.Call) error { return fs.ErrPermission })
	p.wantRefused(fault.Failed, "permission")
}

func TestOutputsThatLackRowsAreNotCommitted(t *testing.T) {
	p := newFixture(t, nil, 1, 2).rewrite(2)
	p.rewritten[0].Outputs[0].Rows--
	p.wantRefused(fault.Failed, "has 2 rows")
}

func TestObjectStoresNeedConsent(t *testing.T) {
	for _, allowed := range []bool{false, true} {
		settings := newCatalogSettings(table.CatalogSettings{AllowUnlockedCommits: allowed})
		remote := newTable(settings, "s3://lake/db.db/t", settings.unlockedPublisher())
		if err := remote.Publisher.CheckSafe(t.Context(), remote.Main()); (err == nil) != allowed {
			t.Errorf("with allow_unlocked_commits = %t: %v", allowed, err)
		}
	}
}

func TestOutputsGoWhereTheInputsReallyAre(t *testing.T) {
	f := newFixture(t, nil)
	must(0, f.writer.Append(t.Context(), [][][]schema.Value{{{int64(1), "a:b"}}, {{int64(2), "a:b"}}}))
	must(0, os.Rename(f.path("part=a%3Ab"), f.path("part=a:b")))
	if output := f.rewrite(2).rewritten[0].Outputs[0]; filepath.Dir(output.Location) != f.path("part=a:b/bucket-0") {
		t.Errorf("the output is %s", output.Location)
	}
}
