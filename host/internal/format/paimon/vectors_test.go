package paimon

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/paimon/manifest"
)

func TestGroupsThatShareAnIndexFileCommitOneAfterAnother(t *testing.T) {
	f := newVectorFixture(t, 5)
	f.deleteRows(map[int][]uint64{0: {0}, 2: {0, 1}, 3: {0, 1}, 4: {1}})
	p, shared := f.rewriteSpans(rewrite.Sizes{}, [2]int{0, 2}, [2]int{2, 4}), f.indexFiles()[0].Name
	must(p.onlyGroup(0).commit())
	must(0, os.Remove(f.path("index/"+shared))) // as expiry would
	must(p.onlyGroup(1).commit())
	f.wantIDs(1, 2, 3, 8, 9)
	f.wantVisible(1, 2, 3, 8)
	if indexes := f.indexFiles(); len(indexes) != 1 || indexes[0].Rows != 1 || *f.head().TotalRecordCount != 5 {
		t.Errorf("%d rows have the index files %+v", *f.head().TotalRecordCount, indexes)
	}
}

func TestADeleteOnANeighbourDuringAnAttemptIsKept(t *testing.T) {
	f := newVectorFixture(t, 3)
	f.deleteRows(map[int][]uint64{0: {0}, 2: {0}})
	p := f.rewrite(2)
	f.beforePublishing(func() { f.deleteRows(map[int][]uint64{2: {1}}) })
	must(p.commit())
	f.wantVisible(1, 2, 3)
	if files, manifests := must(os.ReadDir(f.path("index"))), must(filepath.Glob(f.path("manifest/index-*"))); len(files) != 3 || len(manifests) != 3 {
		t.Errorf("three commits left %d index files and %d index manifests", len(files), len(manifests))
	}
}

func TestOnlyTheGroupWhoseInputChangedIsBlamed(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(*fixture)
		message string
	}{
		"a first vector":      {func(f *fixture) { f.deleteRows(map[int][]uint64{3: {0}}) }, "are deleted"},
		"a longer vector":     {func(f *fixture) { f.deleteRows(map[int][]uint64{2: {1}}) }, "are deleted"},
		"a delete taken back": {func(f *fixture) { os.Remove(f.path("snapshot/snapshot-5")) }, "are deleted"},
		"as many other rows": {func(f *fixture) {
			os.Remove(f.path("snapshot/snapshot-5"))
			f.deleteRows(map[int][]uint64{2: {1}})
		}, "are deleted"},
		"another compaction": {func(f *fixture) { must(f.rival().rewriteSpans(rewrite.Sizes{}, [2]int{3, 4}).commit()) }, "removed"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newVectorFixture(t, 4)
			f.deleteRows(map[int][]uint64{2: {0}})
			p := f.rewriteSpans(rewrite.Sizes{}, [2]int{0, 2}, [2]int{2, 4})
			c.change(f)
			want := must(f.visibleIDs())
			p.wantBlamed(c.message, 1)
			must(p.onlyGroup(0).commit())
			f.wantVisible(want...)
		})
	}
}

func TestADamagedNeighbourIsNotCopied(t *testing.T) {
	f := newVectorFixture(t, 3)
	f.deleteRows(map[int][]uint64{0: {0}, 2: {0}})
	p, index := f.rewrite(2), f.path("index/"+f.indexFiles()[0].Name)
	data := must(os.ReadFile(index))
	data[len(data)-6] ^= 1
	must(0, os.WriteFile(index, data, 0o644))
	p.wantRefused(fault.Failed, "checksum")
}

func TestVectorsThatContradictTheirEntriesAreNotApplied(t *testing.T) {
	for message, edit := range map[string]func(*manifest.DeletionVector){
		"entry records 2":       func(v *manifest.DeletionVector) { *v.Cardinality++ },
		"entry records 21":      func(v *manifest.DeletionVector) { v.Length-- },
		"magic":                 func(v *manifest.DeletionVector) { v.Offset++ },
		"not a deletion vector": func(v *manifest.DeletionVector) { v.Length = 1 << 30 },
	} {
		f := newVectorFixture(t, 1)
		f.deleteRows(map[int][]uint64{0: {0}})
		indexes := f.indexFiles()
		edit(indexes[0].Vectors[0])
		must(0, os.WriteFile(f.path("manifest/"+f.head().IndexManifest), must(manifest.EncodeIndex(indexes, "null")), 0o644))
		if _, err := f.visibleIDs(); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("want an error with %q, got %v", message, err)
		}
	}
	f := newVectorFixture(t, 1)
	f.deleteRows(map[int][]uint64{0: {2}})
	if _, err := f.visibleIDs(); err == nil || !strings.Contains(err.Error(), "row 2 of a file of 2 rows") {
		t.Errorf("a position past the file's end gave %v", err)
	}
}

func TestRowsOfAWithheldFileAreRefusedByName(t *testing.T) {
	f := newFixture(t, nil, 1, 2)
	f.wantVisible(1, 2)
	entry := f.allEntries()[0]
	entry.File.Name = "a.orc"
	f.commitEntries(entry)
	if _, err := f.visibleIDs(); fault.ClassOf(err) != fault.Unsupported || !strings.Contains(err.Error(), "ORC") {
		t.Errorf("got %v", err)
	}
}
