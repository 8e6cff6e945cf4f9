package iceberg

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/table"
)

func (f *fixture) editAvro(file string, change func(schema object, records []object)) {
	schema, records := readAvro(file)
	change(schema, records)
	var out bytes.Buffer
	text := string(must(json.Marshal(schema)))
	w := must(ocf.NewWriter(&out, avro.MustParse(text), ocf.WithSchema(text)))
	for _, record := range records {
		f.check(w.Encode(record))
	}
	f.check(w.Close())
	f.check(os.WriteFile(file, out.Bytes(), 0o600))
}

// newestManifest is the one that the last append has added.
func (f *fixture) newestManifest() string { return f.scan().List.Files[0].Location }

func (f *fixture) lists(location string) bool {
	return slices.ContainsFunc(f.scan().List.Files, func(m *manifest.File) bool { return m.Location == location })
}

// hide has the list count no files for a manifest, and takes away the totals that would give that away.
func (f *fixture) hide(location string) {
	f.editAvro(f.scan().Snapshot.ManifestList, func(_ object, records []object) {
		for _, record := range records {
			if record["manifest_path"] == location {
				record["added_files_count"], record["added_rows_count"] = int32(0), int64(0)
			}
		}
	})
	f.edit(func(document object) {
		for _, snapshot := range document["snapshots"].([]any) {
			snapshot.(object)["summary"] = object{"operation": "overwrite"}
		}
	})
}

// renumberPartition gives a manifest's partition field another id than the spec's.
func (f *fixture) renumberPartition(location string) {
	field := func(record object, name string) object {
		fields := record["fields"].([]any)
		return fields[slices.IndexFunc(fields, func(field any) bool { return field.(object)["name"] == name })].(object)
	}
	f.editAvro(location, func(schema object, _ []object) {
		partition := field(field(schema, "data_file")["type"].(object), "partition")
		field(partition["type"].(object), "p")["field-id"] = 1077
	})
}

func eachDispute(t *testing.T, test func(f *fixture, spoil func(location string))) {
	for name, spoil := range map[string]func(*fixture, string){
		"hidden": (*fixture).hide, "other field id": (*fixture).renumberPartition,
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, nil)
			test(f, func(location string) { spoil(f, location) })
		})
	}
}

// deleteInLastPartition commits a position delete file that covers the whole partition.
func (f *fixture) deleteInLastPartition() {
	s := f.scan()
	f.deleteFirstRow(s, s.Units()[len(s.Units())-1].Files[0], false)
}

func (f *fixture) removeDanglingDeletes() int {
	remover := must(f.table().NewCompaction(f.Context(), f.scan())).(table.DeleteCompactor)
	_, removed, err := remover.RemoveDanglingDeletes(f.Context(), table.Origin{})
	f.check(err)
	return removed
}

func TestTheDeletesOfDisputedDataFilesStay(t *testing.T) {
	eachDispute(t, func(f *fixture, spoil func(string)) {
		f.append("c")
		disputed := f.newestManifest()
		f.deleteInLastPartition()
		f.deleteID(1)
		p := f.prepare()
		spoil(disputed)

		if removed := f.removeDanglingDeletes(); removed != 0 {
			f.Errorf("%d deletes were taken for dangling", removed)
		}
		p.Compaction = must(f.table().NewCompaction(f.Context(), f.scan()))
		f.check(f.commit(p))

		if left := f.scan().Deletes.All; len(left) != 1 || left[0].Partition.Values[0] != "c" {
			f.Errorf("want only the delete of partition c, got %d", len(left))
		}
	})
}

func TestFilesThatDisputedDeletesMayCoverAreNotRewritten(t *testing.T) {
	eachDispute(t, func(f *fixture, spoil func(string)) {
		earlier, s := f.prepare(), f.scan()
		f.deleteFirstRow(s, s.Units()[0].Files[0], false)
		disputed := f.newestManifest()
		f.append("a")
		spoil(disputed)

		s = f.scan()
		for _, file := range s.Units()[0].Files {
			isSkipped := file.SkipReason != nil && file.SkipReason.Code == "disputed_deletes"
			if isOlder := file.MinSequence < s.Snapshot.SequenceNumber; isSkipped != isOlder {
				f.Errorf("the file of sequence number %d is skipped for %v", file.MinSequence, file.SkipReason)
			}
		}
		f.refused(f.commit(earlier), fault.Conflict, "readers disagree")
		if f.removeDanglingDeletes() != 0 || !f.lists(disputed) {
			f.Error("the deletes were dropped")
		}
	})
}

func TestDropMissingKeepsTheDeletesOfAHiddenFile(t *testing.T) {
	f := newFixture(t, nil)
	f.append("a")
	hidden := f.newestManifest()
	f.deleteID(5)
	f.hide(hidden)
	f.check(os.Remove(f.scan().Units()[1].Files[0].Location))

	dropped := must(f.table().DropMissing(t.Context(), table.DropOptions{}))

	if !dropped.Committed || !f.lists(hidden) || len(f.scan().Deletes.All) != 1 {
		t.Errorf("the hidden file or its delete went with %+v", dropped)
	}
}

func TestAHiddenManifestOutlivesCommitsAndIsNoWork(t *testing.T) {
	f := newFixture(t, nil)
	f.append("c")
	hidden := f.newestManifest()
	f.hide(hidden)

	f.check(f.commit(f.prepare()))
	must(f.compactManifests(1 << 20))
	again := must(f.compactManifests(1 << 20))

	if !f.lists(hidden) {
		t.Error("the manifest was dropped")
	}
	if again.Committed || again.Removed != 0 || again.Kept != len(f.scan().List.Files) {
		t.Errorf("a second rewrite of the manifests gave %+v", again)
	}
}

func TestAnUnknownRowCountMakesTheTotalUnknown(t *testing.T) {
	for name, commit := range map[string]func(*fixture){
		"compact": func(f *fixture) { f.check(f.commit(f.prepare())) },
		"drop missing": func(f *fixture) {
			f.check(os.Remove(f.scan().Units()[0].Files[0].Location))
			must(f.table().DropMissing(f.Context(), table.DropOptions{}))
		},
	} {
		f := newFixture(t, nil)
		f.append("c")
		f.editAvro(f.newestManifest(), func(_ object, entries []object) { entries[0]["data_file"].(object)["record_count"] = int64(-1) })
		if codes := f.damage(); len(codes) > 0 {
			t.Errorf("%s: a total that cannot be checked gave %v", name, codes)
		}

		commit(f)

		if summary := f.scan().Snapshot.Summary; summary["total-records"] != "" || summary["total-data-files"] != "4" {
			t.Errorf("%s: the summary is %v", name, summary)
		}
	}
}

func TestNewerMetadataUnderAnotherNameStopsACommit(t *testing.T) {
	for _, ending := range []string{"-0b0e8f3c-52a1-4c57-9d0e-3f6a1c2b4d5e.metadata.json", ".zstd.metadata.json"} {
		f := newFixture(t, nil)
		older, newer := filepath.Join(f.dir, "metadata", "v1"+ending), filepath.Join(f.dir, "metadata", "v4"+ending)
		f.check(os.WriteFile(older, nil, 0o600))
		p := f.prepare()
		f.check(p.CheckWritable(t.Context()))

		f.check(os.WriteFile(newer, nil, 0o600))

		f.refused(f.commit(p), fault.Unsupported, newer)
		f.check(os.Remove(filepath.Join(f.dir, "metadata", "version-hint.text")))
		warehouse := must(f.openCatalog(table.CatalogSettings{Type: "filesystem", Warehouse: filepath.Dir(filepath.Dir(f.dir))}))
		f.handle = must(warehouse.Load(t.Context(), sampleID)).(table.Table)
		f.refused(f.prepare().CheckWritable(t.Context()), fault.Unsupported, newer)
	}
}
