package paimon

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	hms "github.com/beltran/gohive/hive_metastore"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/engine/avro"
	"maintd/host/internal/format/client/hive/hivetest"
	"maintd/host/internal/format/paimon/commit"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
)

// These tests are about faults and races. test/interop/paimon_iceberg has Java judge what is published.

// newExported has a version for each of its three snapshots.
func newExported(t testing.TB, options map[string]string) *fixture {
	f := newFixture(t, nil, 1)
	f.startExport(options)
	f.append(2, 3)
	f.reopen()
	return f
}

// startExport replaces the table's options, and publishes its head.
func (f *fixture) startExport(options map[string]string) {
	all := map[string]string{"metadata.iceberg.storage": "table-location"}
	maps.Copy(all, options)
	f.editJSON("schema/schema-0", "schema/schema-0", map[string]any{"options": all})
	// What only a writer can tell: the table's UUID, and how its location is spelled.
	first := fmt.Sprintf(`{"format-version": 2, "table-uuid": "the-uuid", "location": "file:%s", "sort-orders": [],
		"partition-specs": [{"spec-id": 0, "fields": []}]}`, f.dir)
	must(0, f.disk.Write(f.Context(), f.path("metadata/v0.metadata.json"), []byte(first)))
	f.syncExport()
}

type exportedVersion struct {
	UUID      string `json:"table-uuid"`
	Snapshots []struct {
		ID   int64  `json:"snapshot-id"`
		List string `json:"manifest-list"`
	}
}

// syncExport is what a job does that has read the table's options.
func (f *fixture) syncExport() {
	must(f.table.Main().LatestSchema(f.Context()))
	f.table.SyncMirror(f.Context())
}

func (f *fixture) eachAvroRecord(location string, visit func(*avro.Record)) {
	file := must(new(avro.Schemas).Open(must(os.ReadFile(strings.TrimPrefix(location, "file:")))))
	must(0, file.Each(func(r *avro.Record) error {
		visit(r)
		return nil
	}))
}

// wantExported checks that the hint leads to the table's live files, by way of the given snapshots.
func (f *fixture) wantExported(snapshots ...int64) {
	f.Helper()
	hint := string(must(os.ReadFile(f.path("metadata/version-hint.text"))))
	var version exportedVersion
	must(0, json.Unmarshal(must(os.ReadFile(f.path("metadata/v"+hint+".metadata.json"))), &version))
	var ids []int64
	var listed, live []string
	for _, s := range version.Snapshots {
		ids, listed = append(ids, s.ID), nil
		f.eachAvroRecord(s.List, func(m *avro.Record) {
			f.eachAvroRecord(m.String(500), func(entry *avro.Record) {
				if isDeleted := entry.Int(0, 0) == 2; !isDeleted {
					listed = append(listed, entry.Get(2).(*avro.Record).String(100))
				}
			})
		})
	}
	if version.UUID != "the-uuid" || !slices.Equal(ids, snapshots) {
		f.Fatalf("version %s has the UUID %q and the snapshots %v, want the-uuid and %v",
			hint, version.UUID, ids, snapshots)
	}
	for _, unit := range f.rival().scan().Units() {
		for _, file := range unit.Files {
			live = append(live, "file:"+file.Location)
		}
	}
	slices.Sort(listed)
	slices.Sort(live)
	if !slices.Equal(listed, live) {
		f.Fatalf("Iceberg readers see %v, want %v", listed, live)
	}
}

func TestNoFaultInTheExportLosesACommit(t *testing.T) {
	keepTwo := map[string]string{"snapshot.num-retained.min": "2", "snapshot.num-retained.max": "2"}
	for name, inject := range map[string]func(*storetest.Faulty, int, storetest.Op, string){
		"failure": (*storetest.Faulty).FailAt, "lost reply": (*storetest.Faulty).LoseReplyAt,
	} {
		t.Run(name, func(t *testing.T) {
			for n, isLast := 1, false; !isLast; n++ {
				f := newExported(t, keepTwo)
				p := f.rewrite(2)
				inject(f.faults, n, storetest.Any, "/metadata")
				_, err := p.commit()
				isLast = n > len(slices.DeleteFunc(f.faults.Calls(), func(c storetest.Call) bool {
					return !strings.Contains(c.Location, "/metadata")
				}))

				if isCommitted := f.head().ID == 4; isCommitted != (err == nil) {
					t.Fatalf("with a fault at call %d, the head is %d and the commit returned %v", n, f.head().ID, err)
				}
				f.rival().syncExport()
				f.wantExported(f.head().ID-1, f.head().ID)
				f.wantIDs(1, 2, 3)
			}
		})
	}
}

func TestACommitStandsThoughItsVersionCannotBeWritten(t *testing.T) {
	f := newExported(t, nil)
	f.faults.FailAt(storetest.Every, storetest.CopyIfAbsent, "v4.metadata.json")
	if id, err := f.rewrite(2).commit(); id != 4 || err != nil {
		t.Fatalf("the commit returned %d and %v, want snapshot 4", id, err)
	}
	f.reopen()
	must(f.rewrite(2).commit())
	f.wantExported(1, 2, 3, 4, 5)
}

func TestTheVersionIsTheFirstWriteAfterTheSnapshot(t *testing.T) {
	f := newExported(t, nil)
	must(f.rewrite(2).commit())
	calls := f.faults.Calls()
	snapshot := storetest.Call{Op: storetest.WriteIfAbsent, Location: f.path("snapshot/snapshot-4")}
	later := slices.DeleteFunc(calls[slices.Index(calls, snapshot)+1:], func(c storetest.Call) bool {
		return c == storetest.Call{Op: storetest.Read, Location: snapshot.Location}
	})
	want := storetest.Call{Op: storetest.CopyIfAbsent, Location: f.path("metadata/v4.metadata.json")}
	if later[0] != want {
		t.Fatalf("the snapshot is followed by %v, want %v", later[0], want)
	}
}

func TestTheHintEndsAtAWriterThatOvertakesUs(t *testing.T) {
	for _, before := range []string{"metadata/v4.metadata.json", "snapshot/LATEST", "metadata/version-hint.text"} {
		t.Run(before, func(t *testing.T) {
			f := newExported(t, nil)
			p := f.rewrite(2)
			op := storetest.Write
			if strings.HasSuffix(before, ".json") {
				op = storetest.CopyIfAbsent
			}
			f.faults.Before(1, op, before, func(storetest.Call) error {
				f.append(4)
				return nil
			})
			if id, err := p.commit(); id != 4 || err != nil {
				t.Fatalf("the commit returned %d and %v, want snapshot 4", id, err)
			}
			f.wantExported(1, 2, 3, 4, 5)
		})
	}
}

func TestALostAttemptLeavesNoIcebergManifests(t *testing.T) {
	f := newExported(t, nil)
	p := f.rewrite(2)
	f.faults.Before(1, storetest.WriteIfAbsent, "snapshot-4", func(storetest.Call) error {
		f.append(4)
		return nil
	})
	must(p.commit())
	f.wantExported(1, 2, 3, 4, 5)
	manifests := slices.DeleteFunc(f.files(), func(path string) bool {
		return !strings.HasSuffix(path, ".avro") && !strings.HasSuffix(path, ".tmp")
	})
	if len(manifests) != 10 {
		t.Fatalf("five snapshots have left %v, want a list and a manifest each", manifests)
	}
}

func TestACommitWaitsForTheWriterThatIsPublishing(t *testing.T) {
	f := newExported(t, nil)
	f.editJSON("snapshot/snapshot-3", "snapshot/snapshot-3", map[string]any{"commitUser": "flink"})
	hint := f.path("metadata/version-hint.text")
	must(0, os.WriteFile(hint, []byte("2"), 0o644))
	p := f.rewrite(2)

	f.syncExport()
	var headMeanwhile int64
	var hintMeanwhile string
	f.faults.Before(4, storetest.Read, "version-hint.text", func(storetest.Call) error {
		headMeanwhile, hintMeanwhile = f.head().ID, string(must(os.ReadFile(hint)))
		return os.WriteFile(hint, []byte("3"), 0o644)
	})
	must(p.commit())

	if headMeanwhile != 3 || hintMeanwhile != "2" {
		t.Fatalf("before the writer was done, the head was %d and the hint %q, want 3 and 2",
			headMeanwhile, hintMeanwhile)
	}
	f.wantExported(1, 2, 3, 4)
}

func TestARollbackIsPublished(t *testing.T) {
	f := newExported(t, nil)
	must(0, os.Remove(f.path("snapshot/snapshot-3")))
	f.syncExport()
	f.wantExported(1, 2)
	if _, err := os.Stat(f.path("metadata/v3.metadata.json")); err == nil {
		t.Fatal("the version that was rolled back still hides the head's")
	}

	// Another commit takes the id of a published snapshot, and publishes nothing.
	old := time.Now().Add(-time.Hour).UnixMilli()
	f.editJSON("snapshot/snapshot-1", "snapshot/snapshot-2", map[string]any{
		"id": 2, "uuid": "another", "commitUser": "python", "timeMillis": old, "commitKind": "OVERWRITE",
	})
	f.syncExport()
	f.wantExported(1, 2)
	f.wantIDs(1)
}

func TestRetractionsAreNeverExported(t *testing.T) {
	f := newExported(t, nil)
	entry := f.allEntries()[0]
	entry.File.Name, entry.File.DeleteRows = "with-retractions.parquet", new(int64(1))
	_, err := commit.Run(f.Context(), f.main(), &addition{added: []manifest.Entry{entry}}, table.Origin{})
	if fault.ClassOf(err) != fault.Unsupported || !strings.Contains(err.Error(), "retractions") {
		t.Fatalf("got %v, want a refusal about retractions", err)
	}
	f.wantExported(1, 2, 3)
}

func TestAnExportThatCannotBeContinuedIsRefused(t *testing.T) {
	for message, options := range map[string]map[string]string{
		"storage=rest-catalog": {"metadata.iceberg.storage": "rest-catalog"},
		"format-version=4":     {"metadata.iceberg.format-version": "4"},
		"metadata.iceberg.uri": {"metadata.iceberg.storage": "hive-catalog"},
		"hive-client-class": {
			"metadata.iceberg.storage": "hive-catalog", "metadata.iceberg.hive-client-class": "Glue",
		},
	} {
		t.Run(message, func(t *testing.T) {
			f := newExported(t, nil)
			p := f.rewrite(2)
			if options["metadata.iceberg.storage"] == "" {
				options["metadata.iceberg.storage"] = "table-location"
			}
			f.editJSON("schema/schema-0", "schema/schema-0", map[string]any{"options": options})
			p.wantRefused(fault.Unsupported, message)
		})
	}
	for message, changes := range map[string]map[string]any{
		"moved or copied":   {"location": "/elsewhere/db.db/t"},
		"cannot be lowered": {"format-version": 3},
	} {
		t.Run(message, func(t *testing.T) {
			f := newExported(t, nil)
			p := f.rewrite(2)
			f.editJSON("metadata/v3.metadata.json", "metadata/v3.metadata.json", changes)
			p.wantRefused(fault.Unsupported, message)
		})
	}
}

func TestTheVersionThatTheMetastoreNamesStaysUntilItMovesOn(t *testing.T) {
	f, server := newExported(t, nil), hivetest.Start(t)
	version := func(id int) string { return fmt.Sprintf("file:%s/metadata/v%d.metadata.json", f.dir, id) }
	server.Put("t", &hms.StorageDescriptor{}, map[string]string{"metadata_location": version(3)})
	f.editJSON("schema/schema-0", "schema/schema-0", map[string]any{"options": map[string]string{
		"metadata.iceberg.storage": "hive-catalog", "metadata.iceberg.storage-location": "table-location",
		"metadata.iceberg.uri": server.URI,
	}})
	wantPointer := func(id int) {
		t.Helper()
		got := server.Parameters("t")["metadata_location"]
		if _, err := os.Stat(strings.TrimPrefix(got, "file:")); got != version(id) || err != nil {
			t.Fatalf("the metastore names %s (%v), want %s", got, err, version(id))
		}
	}

	server.Once("alter_table_with_environment_context", hivetest.LoseRequest)
	must(f.rewrite(2).commit())
	wantPointer(3)

	f.syncExport()
	wantPointer(4)
	f.wantExported(1, 2, 3, 4)
}

// creditWriter makes the head's version look like one that a writer published at the given time.
func (f *fixture) creditWriter(at time.Time) {
	name := fmt.Sprintf("metadata/v%d.metadata.json", f.head().ID)
	var version struct{ Snapshots []map[string]any }
	must(0, json.Unmarshal(must(os.ReadFile(f.path(name))), &version))
	last, list := version.Snapshots[len(version.Snapshots)-1], f.path("metadata/snap-1-writer.avro")
	must(0, os.Rename(strings.TrimPrefix(last["manifest-list"].(string), "file:"), list))
	last["manifest-list"], last["timestamp-ms"] = "file:"+list, at.UnixMilli()
	f.editJSON(name, name, map[string]any{"snapshots": version.Snapshots})
}

func TestWhatARecentWriterRetainsExpiresLater(t *testing.T) {
	f := newExported(t, map[string]string{"snapshot.num-retained.min": "2", "snapshot.num-retained.max": "2"})
	now := time.Now()
	f.creditWriter(now)
	must(f.rewrite(2).commit())
	must(f.rewrite(2).commit())
	f.wantExported(2, 3, 4, 5)

	name := f.path("metadata/v5.metadata.json")
	stamp := func(at time.Time) string { return fmt.Sprintf(`"timestamp-ms": %d`, at.UnixMilli()) }
	aged := strings.ReplaceAll(string(must(os.ReadFile(name))), stamp(now), stamp(now.Add(-10*time.Minute)))
	must(0, os.WriteFile(name, []byte(aged), 0o644))
	f.append(4)
	f.wantExported(5, 6)
	left := slices.DeleteFunc(f.files(), func(path string) bool { return !strings.HasSuffix(path, ".avro") })
	if len(left) != 4 {
		t.Fatalf("two snapshots have left %v, want a list and a manifest each", left)
	}
}

func TestTheHistoryShrinksBesideAWriterThatNeverPublishes(t *testing.T) {
	keepTwo := map[string]string{"snapshot.num-retained.min": "2", "snapshot.num-retained.max": "2"}
	f := newExported(t, keepTwo)
	for id := int64(4); id < 7; id++ {
		f.editJSON(fmt.Sprint("snapshot/snapshot-", id-1), fmt.Sprint("snapshot/snapshot-", id), map[string]any{
			"id": id, "uuid": fmt.Sprint("python-", id), "commitUser": "python",
			"timeMillis": time.Now().Add(-time.Minute).UnixMilli(),
		})
		f.syncExport()
		f.wantExported(id-1, id)
	}
}
