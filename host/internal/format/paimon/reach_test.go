package paimon

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/store"
	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
)

func TestReachAgreesWithAScanOfEverySnapshot(t *testing.T) {
	c := withTrash(newFixture(t, nil, 1))
	random, live := rand.New(rand.NewPCG(1, 2)), c.allEntries()
	template := live[0]
	for step := range 30 {
		entry, i := template, random.IntN(len(live))
		entry.File.Name = fmt.Sprintf("data-%d.parquet", step)
		switch random.IntN(5) {
		case 0:
			must(c.compactManifests(false))
		case 1:
			entry = live[i]
			entry.File.Level++
			fallthrough
		case 2, 3:
			c.commitEntries(asDelete(live[i]), entry)
			live[i] = entry
		default:
			c.commitEntries(entry)
			live = append(live, entry)
		}
	}
	for first := int64(1); first < c.head().ID; first += 4 {
		want := map[string]bool{}
		for id := first; id <= c.head().ID; id++ {
			for _, file := range must(c.table.Scan(t.Context(), table.ScanOptions{SnapshotID: &id})).Units()[0].Files {
				want[file.Location] = true
			}
		}
		got := must(locationsOf(t.Context(), c.plan(keepLast(int(c.head().ID-first+1))).Survivors))
		maps.DeleteFunc(got, func(location string, _ bool) bool { return !strings.HasSuffix(location, ".parquet") })
		if !maps.Equal(got, want) {
			t.Fatalf("from snapshot %d on, %v is reached, want %v", first, got, want)
		}
	}
}

func TestReachReadsEachFileOnce(t *testing.T) {
	c := withTrash(newFixture(t, nil, 1, 2, 3))
	must(c.rewrite(2).commit())
	c.copyFile("snapshot/snapshot-2", "tag/tag-t")
	c.reopen()
	c.reached()
	reads := map[string]int{}
	for _, call := range c.faults.Calls() {
		reads[string(call.Op)+call.Location]++
		if call.Op == storetest.Read && reads[string(call.Op)+call.Location] > 1 {
			t.Errorf("%s was read again", call.Location)
		}
	}
}

func TestAFileThatIsAddedAgainAfterItsDeleteIsKept(t *testing.T) {
	c := withTrash(newFixture(t, nil, 1))
	entry, file := c.allEntries()[0], c.dataFiles()[0]
	c.commitEntries(asDelete(entry))
	c.commitEntries(entry)
	c.append(2)
	must(c.expire(keepLast(1)))
	if !slices.Contains(c.dataFiles(), file) {
		t.Fatal("the file has gone, though a merge of the manifests would make it live")
	}
}

func TestReachFindsAFileInAnOlderWritersFolder(t *testing.T) {
	c := withTrash(newFixture(t, nil))
	must(0, c.writer.Append(t.Context(), [][][]schema.Value{{{int64(1), "a:b"}}}))
	must(0, os.Rename(c.path("part=a%3Ab"), c.path("part=a:b")))
	if !c.reached()[c.dataFiles()[0]] {
		t.Fatalf("%s is not reached", c.dataFiles()[0])
	}
	c.wantDamage()
}

func TestAnOnlySnapshotThatExpiresUnderTheWalkIsAConflict(t *testing.T) {
	for _, at := range []string{"snapshot-1", "manifest-list-"} {
		c := withTrash(newFixture(t, nil, 1))
		c.faults.Before(1, storetest.Read, at, func(storetest.Call) error {
			c.append(2)
			_, err := withTrash(c.rival()).expire(keepLast(1))
			return err
		})
		reached, err := locationsOf(t.Context(), c.table.Reach)
		if at == "manifest-list-" {
			c.wantError(err, fault.Conflict, "while it was being read")
		} else if files := c.dataFiles(); err != nil || !reached[files[0]] || !reached[files[1]] {
			t.Fatalf("the walk did not start again: %v, %v", reached, err)
		}
	}
}

func TestReachSeesAReferenceThatMovesWhileItIsListed(t *testing.T) {
	c := withTrash(newFixture(t, nil, 1))
	file := c.dataFiles()[0]
	c.copyFile("snapshot/snapshot-1", "tag/tag-old")
	c.commitEntries(asDelete(c.allEntries()[0]))
	must(c.expire(keepLast(1)))
	c.faults.Before(1, storetest.Read, "tag-old", func(storetest.Call) error { return os.Rename(c.path("tag/tag-old"), c.path("tag/tag-new")) })
	if !c.reached()[file] {
		t.Fatal("the renamed tag's file is not reached")
	}
}

func TestTheCatalogsHeadIsReachedBeforeItsFileIsWritten(t *testing.T) {
	c := withTrash(newServed(t, 1).fixture)
	c.append(2, 3)
	c.remove(c.path("snapshot/snapshot-3"))
	must(c.expire(keepLast(1)))
	c.wantNumbered("snapshot", 2)
	reached := c.reached()
	if files := c.dataFiles(); len(files) != 3 || slices.ContainsFunc(files, func(file string) bool { return !reached[file] }) {
		t.Fatalf("of %v, only %v is reached", files, reached)
	}
}

func TestReachRefusesWhatCouldHideReferences(t *testing.T) {
	for words, change := range map[string]map[string]any{"version 4": {"version": 4}, "rowIdManifest": {"rowIdManifest": "x"}} {
		c := withTrash(newFixture(t, nil, 1, 2))
		c.editJSON("snapshot/snapshot-1", "snapshot/snapshot-1", change)
		_, err := locationsOf(t.Context(), c.table.Reach)
		c.wantError(err, fault.Unsupported, words)
	}
}

func TestAListThatMiscountsAManifestHidesNoFile(t *testing.T) {
	for _, added := range []int64{0, -2} {
		c := withTrash(newFixture(t, nil, 1))
		path := c.path("manifest/" + c.head().DeltaManifestList)
		list := must(manifest.ReadList(must(os.ReadFile(path))))
		list[0].Added = added
		data := must(manifest.EncodeList(list, ""))
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		c.editJSON("snapshot/snapshot-1", "snapshot/snapshot-1", map[string]any{"deltaManifestListSize": len(data)})
		_, err := locationsOf(t.Context(), c.table.Reach)
		c.wantError(err, fault.Failed, "but its list records")
	}
}

func TestTagsThatCannotBeListedAreNotTakenForNone(t *testing.T) {
	c := withTrash(newFixture(t, nil, 1))
	c.faults.FailAt(storetest.Every, storetest.List, "/tag")
	if _, err := locationsOf(t.Context(), c.table.Reach); !errors.Is(err, storetest.ErrInjected) {
		t.Fatalf("got %v", err)
	}
}

func TestAVisitorsErrorIsNeverTakenForAMissingManifest(t *testing.T) {
	c := withTrash(newFixture(t, nil, 1))
	c.commitEntries(asDelete(c.allEntries()[0]))
	err := c.plan(keepLast(1)).Candidates(t.Context(), func(ref table.Reference) error {
		if ref.Kind == meta.FileData {
			return store.ErrNotFound
		}
		return nil
	})
	if !errors.Is(err, store.ErrNotFound) {
		t.Fatalf("got %v", err)
	}
}

func TestOnlyFilesInPaimonsOwnFoldersMayBeOrphans(t *testing.T) {
	f := newFixture(t, map[string]string{"data-file.path-directory": "d", "global-index.external-path": "file:///elsewhere/"})
	g := must(f.table.OrphanScope(t.Context()))
	own, shared := g.Roots()[0], g.Roots()[1]
	for path, want := range map[string]bool{
		"manifest/x": true, "index/x": true, "statistics/x": true, "d/part=a/bucket-0/x": true, "d/part=a/bucket-postpone/x": true,
		"snapshot/.snapshot-1.x.tmp": true, "branch/branch-b/tag/.tag-t.x.tmp": true,
		"snapshot/snapshot-1": false, "snapshot/EARLIEST": false, "changelog/LATEST": false, "branch/branch-b/changelog/changelog-1": false,
		"schema/schema-0": false, "tag/tag-t": false, "tag/tag-success-file/t_SUCCESS": false, "consumer/consumer-c": false,
		"metadata/v1.metadata.json": false, "part=a/bucket-0/x": false, "d/part=a/_SUCCESS": false, "README": false,
		"d/part=a/bucket-0/x.managed.blob": false, "d/part=a/bucket-0/.x.crc": false, "d/part=a/bucket-0/backup/x": false,
	} {
		if got := g.MayBeOrphan(own, path); got != want {
			t.Errorf("%s: got %t", path, got)
		}
	}
	if shared != (table.Root{Location: "file:///elsewhere", Shared: true}) || g.MayBeOrphan(shared, "manifest/x") || !g.MayBeOrphan(shared, "index-1") {
		t.Errorf("the external root is %v, or has the wrong orphans", shared)
	}
	schemas := []string{"schema"}
	if g.IsForeignDir(own, "", schemas) || g.IsForeignDir(own, "branch/branch-b", schemas) || !g.IsForeignDir(own, "d/part=a", schemas) || !g.IsForeignDir(shared, "", schemas) {
		t.Error("a table's folder is misjudged")
	}
}

// BenchmarkReach walks a table in which a compaction has replaced half of the files,
// and reports the most that the heap held.
func BenchmarkReach(b *testing.B) {
	for _, files := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			f := newFixture(b, nil, 1)
			template := f.allEntries()[0]
			for commit := range 100 {
				entries := make([]manifest.Entry, files/100)
				for i := range entries {
					entries[i] = template
					entries[i].File.Name = fmt.Sprintf("data-%030d-%d.parquet", i, commit)
				}
				f.commitEntries(entries...)
				if commit%2 == 0 {
					for i := range entries {
						entries[i].Kind = manifest.Delete
					}
					f.commitEntries(entries...)
				}
			}
			var visits int
			var peak uint64
			for b.Loop() {
				must(0, f.table.Reach(b.Context(), func(ref table.Reference) error {
					visits++
					if visits%10_000 == 0 && filepath.Ext(ref.Location) == ".parquet" {
						var memory runtime.MemStats
						runtime.ReadMemStats(&memory)
						peak = max(peak, memory.HeapInuse)
					}
					return nil
				}))
			}
			b.ReportMetric(float64(peak>>20), "MiB")
		})
	}
}

func TestAJoinedChangelogStaysWhileAnyOfItsRangesDoes(t *testing.T) {
	const stored = "compacted-changelog-abc$0-5.cc-parquet"
	c := withTrash(newFixture(t, nil, 1))
	first := c.allEntries()[0]
	location := filepath.Join(filepath.Dir(must(filepath.Glob(c.path("*/bucket-0/*.parquet")))[0]), stored)
	if err := os.WriteFile(location, []byte("first, second"), 0o600); err != nil {
		t.Fatal(err)
	}
	second := first
	first.File.Name = stored
	second.File.Name, second.Bucket = "compacted-changelog-abc$0-5-7-6.cc-parquet", 1
	c.commitEntries(first)
	c.commitEntries(asDelete(first), second)

	must(c.expire(keepLast(1)))
	if _, err := os.Stat(location); err != nil || !c.reached()[location] {
		t.Fatalf("the second range needs %s, but it is unreachable or gone: %v", location, err)
	}
	c.commitEntries(asDelete(second))
	must(c.expire(keepLast(1)))
	if _, err := os.Stat(location); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("no range needs %s, but it stays: %v", location, err)
	}
}
