package iceberg

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/iceberg/commit"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
)

const pendingManifest = "0123456789abcdef0123456789abcdef-fedcba9876543210fedcba9876543210-00000-0-7-00001.avro"

func (f *fixture) table() *Table { return f.handle.(*Table) }

// compacted has three snapshots, of which the last has replaced two files.
func compacted(t *testing.T) *fixture {
	f := newFixture(t, nil)
	f.check(f.commit(f.prepare()))
	return f
}

type kinds map[string]table.FileKind

func (k kinds) visit(file table.Reference) error {
	k[file.Location] = file.Kind
	return nil
}

func (f *fixture) reached() kinds {
	f.Helper()
	found := kinds{}
	f.check(f.table().Reach(f.Context(), found.visit))
	return found
}

func toOne() table.Retention {
	return table.Retention{RetainLast: new(1), OlderThan: new(time.Duration), WriterGrace: time.Hour, Now: time.Now().Add(time.Minute)}
}

func (f *fixture) planExpiry() table.Expiry {
	f.Helper()
	plan, err := f.table().PlanExpiry(f.Context(), toOne())
	f.check(err)
	return plan
}

func (f *fixture) expire(plan table.Expiry, want int) {
	f.Helper()
	if gone, err := plan.Commit(f.Context(), nil); err != nil || gone != want {
		f.Fatalf("%d snapshots expired (%v), want %d", gone, err, want)
	}
}

func (f *fixture) snapshotIDs() (ids []int64) {
	for _, s := range must(f.table().Load(f.Context())).Snapshots {
		ids = append(ids, s.ID)
	}
	return ids
}

func (f *fixture) write(name, content string) string {
	file := filepath.Join(f.dir, name)
	f.check(f.plain.Write(f.Context(), file, []byte(content)))
	return file
}

func snapshotIn(document object, i int) object { return document["snapshots"].([]any)[i].(object) }

func TestReachFindsEveryFileAndReadsEachManifestOnce(t *testing.T) {
	f := compacted(t)
	before := len(f.faulty.Calls())
	found, reads := f.reached(), map[string]int{}
	for _, call := range f.faulty.Calls()[before:] {
		reads[call.Location]++
		if strings.HasSuffix(call.Location, ".avro") && reads[call.Location] > 1 {
			t.Errorf("%s was read twice", call.Location)
		}
	}
	all := slices.Concat(must(filepath.Glob(f.dir+"/metadata/*")), must(filepath.Glob(f.dir+"/data/*/*")))
	slices.Sort(all)
	if !slices.Equal(slices.Sorted(maps.Keys(found)), all) {
		t.Errorf("reached %v of %v", found, all)
	}
}

func TestNoFailedCallPassesForAnAnswer(t *testing.T) {
	f := compacted(t)
	f.write("metadata/"+pendingManifest, "")
	h, plan, ctx := f.table(), f.planExpiry(), t.Context()
	for name, job := range map[string]func() error{
		"reach":       func() error { return h.Reach(ctx, kinds{}.visit) },
		"candidates":  func() error { return plan.Candidates(ctx, kinds{}.visit) },
		"orphanScope": func() error { _, err := h.OrphanScope(ctx); return err },
		"drop":        func() error { _, err := h.DropMissing(ctx, table.DropOptions{}); return err },
		"audit": func() error {
			return h.Audit(ctx, func(table.Audited) error { return nil }, func(d table.Damage) { t.Error(d) })
		},
	} {
		before := len(f.faulty.Calls())
		f.check(job())
		for n := range len(f.faulty.Calls()) - before {
			f.faulty.FailAt(n+1, storetest.Any, "")
			if job() == nil {
				t.Errorf("%s succeeded though call %d failed", name, n+1)
			}
			f.faulty.Heal()
		}
	}
}

func TestReachTellsExpiryFromDamage(t *testing.T) {
	f := compacted(t)
	list, plan := f.metadata().Snapshots[0].ManifestList, f.planExpiry()
	whole := must(os.ReadFile(list))
	header := whole[:strings.Index(string(whole), string(whole[len(whole)-16:]))+16]
	for _, content := range [][]byte{nil, header, whole[:len(whole)-1]} {
		f.check(os.WriteFile(list, content, 0o600))
		f.refused(f.table().Reach(t.Context(), kinds{}.visit), fault.Failed, "maintd check")
	}
	f.check(plan.Candidates(t.Context(), kinds{}.visit)) // expiry is the cure

	f.faulty.Before(1, storetest.Read, list, func(storetest.Call) error {
		_, err := plan.Commit(t.Context(), nil)
		f.check(err)
		return os.Remove(list)
	})
	f.refused(f.table().Reach(t.Context(), kinds{}.visit), fault.Conflict, "expired")
}

func TestInlineManifestsAreReached(t *testing.T) {
	f := compacted(t)
	want, first := f.reached(), f.metadata().Snapshots[0]
	manifests := must((&manifest.Reader{Store: f.plain}).Manifests(t.Context(), first))
	f.edit(func(document object) {
		delete(snapshotIn(document, 0), "manifest-list")
		snapshotIn(document, 0)["manifests"] = []string{manifests[0].Location}
		document["snapshots"] = slices.Delete(document["snapshots"].([]any), 1, 2)
	})
	if got := f.reached(); got[manifests[0].Location] != scan.KindManifest || got[first.ManifestList] != "" || len(got) >= len(want) {
		t.Errorf("reached %v", got)
	}
}

func TestExpiryFreesWhatOnlyItsSnapshotsHadAndRestoreUndoesIt(t *testing.T) {
	f := compacted(t)
	before, plan := f.metadata(), f.planExpiry()
	all, candidates, survivors := f.reached(), kinds{}, kinds{}
	f.check(plan.Candidates(t.Context(), candidates.visit))
	f.check(plan.Survivors(t.Context(), survivors.visit))
	f.expire(plan, 2)
	f.expect(3)
	after, freed := f.reached(), map[table.FileKind]int{}
	for location, kind := range all {
		if after[location] != survivors[location] || after[location] == "" && candidates[location] == "" {
			t.Errorf("the plan is wrong about %s", location)
		}
		if after[location] == "" {
			freed[kind]++
		}
	}
	if want := (map[table.FileKind]int{scan.KindData: 2, scan.KindManifest: 2, scan.KindList: 2}); !maps.Equal(freed, want) {
		t.Errorf("freed %v", freed)
	}
	if !f.planExpiry().IsEmpty() {
		t.Error("a second expiry has work")
	}

	for _, want := range []int{2, 0} {
		if got := must(f.table().RestoreSnapshots(t.Context(), plan.Undo(), nil)); got != (table.RestoredSnapshots{Snapshots: want}) {
			t.Errorf("restored %+v", got)
		}
	}
	for _, key := range []string{"snapshots", "snapshot-log", "refs"} {
		if got, want := fmt.Sprint(decodeJSON(f.metadata().Stored)[key]), fmt.Sprint(decodeJSON(before.Stored)[key]); got != want {
			t.Errorf("%s is %s, and was %s", key, got, want)
		}
	}
}

func TestHiveAndGlueExpireAndRestore(t *testing.T) {
	hive := newFixture(t, nil)
	hive.registerInHive()
	glue, _ := newGlueRemote(t)
	for _, f := range []*fixture{hive, glue.fixture} {
		ids, plan := f.snapshotIDs(), f.planExpiry()
		f.expire(plan, 1)
		if !slices.Equal(f.snapshotIDs(), ids[1:]) {
			t.Errorf("%v is left of %v", f.snapshotIDs(), ids)
		}
		must(f.table().RestoreSnapshots(t.Context(), plan.Undo(), nil))
		if !slices.Equal(f.snapshotIDs(), ids) {
			t.Errorf("%v is back of %v", f.snapshotIDs(), ids)
		}
	}
}

func TestRestoreLeavesOutSnapshotsThatLackAFile(t *testing.T) {
	f := newFixture(t, nil)
	ids, second := f.snapshotIDs(), f.scan().Units()[0].Files
	f.check(f.commit(f.prepare()))
	plan := f.planExpiry()
	f.expire(plan, 2)
	lost := slices.MaxFunc(second, func(a, b *table.File) int { return a.Created.Compare(b.Created) }).Location
	f.check(os.Remove(lost))
	got := must(f.table().RestoreSnapshots(t.Context(), plan.Undo(), nil))
	if now := f.snapshotIDs(); got.Snapshots != 1 || !strings.Contains(got.Why, lost) || now[0] != ids[0] || len(now) != 2 {
		t.Errorf("restored %+v, and has %v of %v", got, now, ids)
	}
	_, err := f.table().RestoreSnapshots(t.Context(), json.RawMessage(`{"version": 2}`), nil)
	f.refused(err, fault.Unsupported, "newer maintd")
}

func TestExpiryNoticesWhatHappenedSinceItsPlan(t *testing.T) {
	for name, c := range map[string]struct {
		ref  string
		kind string
		at   int
		left []int
	}{
		"tag":      {"keep", "tag", 0, []int{0, 2}},
		"branch":   {"side", "branch", 1, []int{1, 2}},
		"rollback": {"main", "branch", 0, []int{0, 2}},
	} {
		t.Run(name, func(t *testing.T) {
			f := compacted(t)
			ids, plan := f.snapshotIDs(), f.planExpiry()
			f.edit(func(document object) {
				// Though it is too old already, the plan did not list it.
				document["refs"].(object)[c.ref] = object{"type": c.kind, "snapshot-id": ids[c.at], "max-ref-age-ms": 1}
				if c.ref == "main" {
					document["current-snapshot-id"] = ids[c.at]
				}
			})
			f.expire(plan, 1)
			if got := f.snapshotIDs(); !slices.Equal(got, []int64{ids[c.left[0]], ids[c.left[1]]}) {
				t.Errorf("%v is left of %v", got, ids)
			}
		})
	}
}

func TestAnUnconfirmedExpiryIsSettled(t *testing.T) {
	f := compacted(t)
	plan := f.planExpiry()
	f.faulty.LoseReplyAt(1, storetest.WriteIfAbsent, "metadata.json")
	f.expire(plan, 2)

	f.append("a")
	plan = f.planExpiry()
	f.faulty.FailAt(storetest.Every, storetest.WriteIfAbsent, "metadata.json")
	_, err := plan.Commit(t.Context(), nil)
	f.refused(err, fault.Unknown, "files stay")
}

func TestCleanUpRefusesByName(t *testing.T) {
	property := func(key, value string) func(*fixture) {
		return func(f *fixture) { f.edit(func(document object) { document["properties"] = object{key: value} }) }
	}
	for words, spoil := range map[string]func(*fixture){
		"gc.enabled":  property("gc.enabled", "false"),
		"encryption":  property("encryption.key-id", "k"),
		"Delta Lake":  func(f *fixture) { f.write("_delta_log/0.json", "") },
		"Paimon":      func(f *fixture) { f.write("schema/schema-0", "") },
		meta.HintName: func(f *fixture) { f.write("metadata/"+meta.HintName, "none") },
		"another catalog": func(f *fixture) {
			f.register()
			f.append("a")
			f.append("a")
		},
	} {
		t.Run(words, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, nil)
			spoil(f)
			_, err := f.table().OrphanScope(t.Context())
			f.refused(err, fault.Unsupported, words)
			_, err = f.table().PlanExpiry(t.Context(), toOne())
			f.refused(err, fault.Unsupported, words)
		})
	}
}

func TestACommitThatTheCatalogLacksKeepsItsFiles(t *testing.T) {
	f := newFixture(t, nil)
	f.register()
	f.append("new") // through the folder
	must(f.table().OrphanScope(t.Context()))
	if file := must(filepath.Glob(f.dir + "/data/p=new/*"))[0]; f.reached()[file] != scan.KindData {
		t.Errorf("%s was not reached", file)
	}
}

func TestTheOrphanScopeLeavesOtherTablesAlone(t *testing.T) {
	f := newFixture(t, nil)
	f.edit(func(document object) {
		document["properties"] = object{"write.data.path": f.dir + "-data/", "write.folder-storage.path": "file:" + f.dir + "/x/data"}
	})
	g := must(f.table().OrphanScope(t.Context()))
	if want := []table.Root{{Location: f.dir, TableID: f.metadata().UUID}, {Location: f.dir + "-data", Shared: true}}; !slices.Equal(g.Roots(), want) {
		t.Fatalf("the roots are %v", g.Roots())
	}
	home := g.Roots()[0]
	for listing, foreign := range map[string]bool{
		": data metadata x": false, "x: data": false, "metadata: v1.metadata.json": false, "data: p=a": false,
		"inner: metadata": true, "data: p=a metadata": true, "metadata/copy: 1.metadata.json": true, "y: data": true, "z: schema snapshot": true,
	} {
		if folder, children, _ := strings.Cut(listing, ":"); g.IsForeignDir(home, folder, strings.Fields(children)) != foreign {
			t.Errorf("%q should be foreign: %v", listing, foreign)
		}
	}
	for file, may := range map[string]bool{
		"data/_p=1/a.parquet": true, "metadata/v2.metadata.json": true, "metadata/snap-123456-1-12345678-1234-1234-1234-123456789012.avro": true,
		"data/.maintd-0123456789abcdef-1": true, "metadata/v3.metadata.json": false, "metadata/" + meta.HintName: false,
		"metadata/" + pendingManifest: false, "_temporary/0/a.parquet": false, "data/_SUCCESS": false,
	} {
		if g.MayBeOrphan(home, file) != may {
			t.Errorf("%s may be an orphan: %v", file, !may)
		}
	}

	padding := strings.Repeat(" ", 20_000)
	for _, layout := range []string{`{"table-uuid": "%s"}`, `{"table-uuid": "%s"` + padding + `}`, `{` + padding + `"table-uuid":"%s"}`} {
		for id, shared := range map[string]bool{f.metadata().UUID: false, "another": true} {
			f.check(os.Chtimes(f.write("metadata/old.metadata.json", fmt.Sprintf(layout, id)), time.Time{}, time.Unix(1, 0)))
			if g := must(f.table().OrphanScope(t.Context())); g.Roots()[0].Shared != shared || g.IsForeignDir(g.Roots()[0], "", nil) != shared {
				t.Errorf("with UUID %s the roots are %v", id, g.Roots())
			}
		}
	}
}

func (f *fixture) damage() (codes []string) {
	f.check(f.table().Audit(f.Context(), func(table.Audited) error { return nil }, func(d table.Damage) { codes = append(codes, d.Code) }))
	slices.Sort(codes)
	return codes
}

func TestAuditReportsAndGoesOn(t *testing.T) {
	f := compacted(t)
	if codes := f.damage(); codes != nil {
		t.Fatal(codes)
	}
	s := f.scan()
	file := s.Units()[0].Files[0]
	must(f.table().committer.Commit(t.Context(), s.Reader, s.Metadata, s.Branch, &commit.Append{Files: []manifest.DataFile{
		{Location: file.Location, Partition: file.Partition, Rows: file.Rows, Size: file.Size},
	}}))
	f.edit(func(document object) { snapshotIn(document, 3)["summary"].(object)["total-records"] = "99" })
	f.check(os.Remove(s.Metadata.Snapshots[0].ManifestList))
	f.check(os.Truncate(s.Metadata.Snapshots[1].ManifestList, 100))
	if codes := f.damage(); !slices.Equal(codes, []string{"duplicate_entry", "missing_file", "unreadable_file", "wrong_totals"}) {
		t.Error(codes)
	}
}

func TestDropMissingSurveysAgainAfterALostRace(t *testing.T) {
	f := newFixture(t, nil)
	s := f.scan()
	lost := s.Units()[0].Files[0]
	f.check(os.Remove(lost.Location))
	f.check(os.Remove(s.List.Files[slices.IndexFunc(s.List.Files, func(m *manifest.File) bool { return m != scan.EntryOf(lost).Manifest })].Location))
	if got := must(f.table().DropMissing(t.Context(), table.DropOptions{DryRun: true})); got.Committed || got.Rows != 3 || len(f.snapshotIDs()) != 2 {
		t.Fatalf("a dry run gave %+v", got)
	}
	f.faulty.Before(1, storetest.WriteIfAbsent, "metadata.json", func(storetest.Call) error {
		f.append("c")
		return nil
	})
	if got := must(f.table().DropMissing(t.Context(), table.DropOptions{})); !got.Committed || got.Rows != 3 || len(got.Files) != 2 {
		t.Fatalf("dropped %+v", got)
	}
	f.nextID -= 3
	f.expect(2)
	if got := must(f.table().DropMissing(t.Context(), table.DropOptions{})); got.Committed {
		t.Error("a second run committed")
	}
	f.expire(f.planExpiry(), 3)
	if codes := f.damage(); codes != nil {
		t.Error(codes)
	}
}

func TestARegisteredCopyDoesNotCleanTheOriginal(t *testing.T) {
	f := compacted(t)
	copied := filepath.Join(t.TempDir(), "copy")
	f.check(os.CopyFS(copied, os.DirFS(f.dir)))
	db, _ := f.register()
	must(db.ExecContext(t.Context(), `UPDATE iceberg_tables SET metadata_location = replace(metadata_location, ?, ?)`, f.dir, copied))
	_, err := f.table().PlanExpiry(t.Context(), toOne())
	f.refused(err, fault.Unsupported, "copy of")
}
