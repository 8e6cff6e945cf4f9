package paimon

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/paimon/binaryrow"
	"maintd/host/internal/format/paimon/compact"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/scan"
	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
)

func TestTheCatalogListsLoadsAndIdentifiesTables(t *testing.T) {
	f := newFixture(t, nil)
	warehouse, want := filepath.Dir(filepath.Dir(f.dir)), table.Identifier{Database: "db", Table: "t"}
	must(0, os.MkdirAll(filepath.Join(warehouse, "db.db", "stray"), 0o755))
	catalog := must(Format.OpenCatalog(t.Context(), table.CatalogSettings{Type: "filesystem", Warehouse: warehouse, Store: f.disk}))
	if tables := must(catalog.Tables(t.Context(), table.AllNamespaces)); !slices.Equal(tables, []table.Identifier{want}) {
		t.Errorf("the tables are %v", tables)
	}
	if id, found, err := catalog.Identify(t.Context(), "file://"+f.dir+"/"); id != want || !found || err != nil {
		t.Errorf("got %v, %t, %v", id, found, err)
	}
	if scan := must(must(catalog.Load(t.Context(), want)).(table.Table).Scan(t.Context(), table.ScanOptions{})); scan.Info().Snapshot != nil {
		t.Error("a new table has a snapshot")
	}
	for _, name := range []string{"stray", "stray/../t"} {
		if _, err := catalog.Load(t.Context(), table.Identifier{Database: "db", Table: name}); fault.ClassOf(err) != fault.Usage {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAWrongHintDoesNotHideTheHead(t *testing.T) {
	f := newFixture(t, nil, 1, 2, 3)
	os.Remove(f.path("snapshot/snapshot-1"))
	for _, hint := range []string{"", "0", "1", "2", "9", "-1", "x"} {
		must(0, os.WriteFile(f.path("snapshot/LATEST"), []byte(hint), 0o644))
		if id := f.scan().Info().Snapshot.ID; id != 3 {
			t.Errorf("the hint %q leads to snapshot %d", hint, id)
		}
	}
}

func TestAFailedReadNeverShortensAScan(t *testing.T) {
	f := newFixture(t, nil, 1, 2)
	f.scan()
	for n := range len(f.faults.Calls()) {
		f.faults.FailAt(n+1, storetest.Any, "")
		if _, err := f.table.Scan(t.Context(), table.ScanOptions{}); err == nil {
			t.Errorf("call %d failed unnoticed", n+1)
		}
		f.faults.Heal()
	}
}

func TestOnlyAnotherEnginesCompactionIsARival(t *testing.T) {
	f := newFixture(t, nil, 1, 2)
	must(f.rewrite(2).commit())
	f.editJSON("snapshot/snapshot-1", "snapshot/snapshot-1", map[string]any{"timeMillis": 5})
	f.editJSON("snapshot/snapshot-2", "snapshot/snapshot-2", map[string]any{"commitUser": "flink"})
	f.editJSON("snapshot/snapshot-3", "snapshot/snapshot-4", map[string]any{"id": 4, "commitUser": "spark"})
	var rivals []string
	for _, s := range must(f.table.Snapshots(t.Context(), "", time.Now().Add(-time.Hour))) {
		rivals = append(rivals, s.RivalCompactor)
	}
	if !slices.Equal(rivals, []string{"", "", "spark"}) {
		t.Errorf("the rivals are %q", rivals)
	}
}

func TestBucketsAreOrderedUnlessTheTableSaysOtherwise(t *testing.T) {
	for _, c := range []struct {
		options map[string]string
		bucket  int
		order   table.Order
	}{
		{nil, table.Unknown, table.Unordered},
		{map[string]string{"bucket": "1"}, 0, table.Ordered},
		{map[string]string{"bucket": "1", "bucket-append-ordered": "false"}, 0, table.Unordered},
	} {
		if unit := newFixture(t, c.options, 1).scan().Units()[0]; unit.Bucket != c.bucket || unit.Order != c.order {
			t.Errorf("%v: bucket %d, order %d", c.options, unit.Bucket, unit.Order)
		}
	}
}

func TestAPrimaryKeyBucketListsItsNewestRunFirst(t *testing.T) {
	f := newFixture(t, map[string]string{"bucket": "1"}, 1, 2, 3)
	entry := f.allEntries()[0]
	entry.Kind = manifest.Delete
	upgraded := entry
	upgraded.Kind, upgraded.File.Level = manifest.Add, 7
	f.commitEntries(entry, upgraded)
	f.editJSON("schema/schema-0", "schema/schema-0", map[string]any{"primaryKeys": []string{"id", "part"}})
	if unit := f.scan().Units()[0]; unit.Order != table.SortedRuns || unit.MaxLevel != 7 {
		t.Errorf("order %d, top level %d", unit.Order, unit.MaxLevel)
	}
	f.wantIDs(3, 2, 1)
}

func TestOutputsStayBeforeTheNextFileWhereSequencesOverlap(t *testing.T) {
	f := newFixture(t, map[string]string{"bucket": "1"}, 1, 2, 3)
	scan := f.scan()
	unit := &scan.Units()[0]
	unit.Files[0].Rows, unit.Files[1].MaxSequence = 99, 50
	outputs := []rewrite.Output{{Location: "a.parquet", Rows: 60}, {Location: "b.parquet", Rows: 40}}
	rewritten := []table.Rewritten{{Group: table.Group{Unit: unit, Files: unit.Files[:2]}, Outputs: outputs}}
	must(pending{f, must(compact.New(t.Context(), scan)), rewritten}.commit())
	entries := f.allEntries()
	if first, second := entries[len(entries)-2].File.MinSequence, entries[len(entries)-1].File.MinSequence; first != 0 || second != 1 {
		t.Errorf("the outputs start at %d and %d, and the next file at 2", first, second)
	}
}

func TestFilesThatCannotBeRewrittenAreWithheld(t *testing.T) {
	for code, edit := range map[string]func(*manifest.Entry){
		"file_format":     func(e *manifest.Entry) { e.File.Name = "a.orc" },
		"row_tracking":    func(e *manifest.Entry) { e.File.Name, e.File.FirstRowID = "a.parquet", new(int64(0)) },
		"clustered":       func(e *manifest.Entry) { e.File.Level = 5 },
		"mixed_buckets":   func(e *manifest.Entry) { e.Bucket, e.TotalBuckets = 1, 2 },
		"duplicate_entry": func(*manifest.Entry) {},
	} {
		f := newFixture(t, map[string]string{"bucket": "1"}, 1)
		entry := f.allEntries()[0]
		edit(&entry)
		f.commitEntries(entry)
		units := f.scan().Units()
		files := units[len(units)-1].Files
		if skip := files[len(files)-1].SkipReason; skip == nil || skip.Code != code {
			t.Errorf("got %v, want %s", skip, code)
		}
	}
}

func TestFeaturesAreRefusedByName(t *testing.T) {
	f := newFixture(t, nil, 1)
	for option, name := range map[string]string{
		"chain-table.enabled=true":                      "chain tables",
		"variant.shreddingSchema=7":                     "variant.shreddingSchema is not valid",
		"fields.id.map.storage-layout=shared-shredding": "shredded maps",
		"parquet.encryption.footer.key=secret":          "encryption",
		"manifest.format=orc":                           "manifest.format=orc",
		"file.compression=lzo":                          "lzo",
		"data-file.path-directory=../elsewhere":         "path-directory",
		"metadata.stats-mode=sketch":                    "sketch",
		"type=format-table":                             "format-table",
	} {
		key, value, _ := strings.Cut(option, "=")
		f.editJSON("schema/schema-0", "schema/schema-1", map[string]any{"id": 1, "options": map[string]string{key: value}})
		scan, err := f.table.Scan(t.Context(), table.ScanOptions{})
		if key != "type" {
			_, err = must(scan, err).Compaction(t.Context())
		}
		if fault.ClassOf(err) != fault.Unsupported || !strings.Contains(err.Error(), name) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", option, err)
		}
	}
}

func TestPlannersGetTheTablesThresholdsAndNoSecrets(t *testing.T) {
	info := newFixture(t, map[string]string{"target-file-size": "1 kb", "compaction.min.file-num": "3", "s3.secret-key": "x"}).scan().Info()
	want := map[string]string{
		"target-file-size-bytes": "1024", "min-file-size-bytes": "716", "small-file-ratio": "0.7", "min-input-files": "3", "delete-ratio-threshold": "0.2",
	}
	if !maps.Equal(info.PlannerDefaults, want) || len(info.Properties) != 2 {
		t.Errorf("the defaults are %v, and the properties %v", info.PlannerDefaults, info.Properties)
	}
}

func TestBoundsAreReadByTheFilesOwnSchema(t *testing.T) {
	f := newFixture(t, map[string]string{"fields.id.stats-mode": "none"}, 7)
	f.editJSON("schema/schema-0", "schema/schema-1", map[string]any{"id": 1, "partitionKeys": []string{"renamed"}, "fields": []map[string]any{
		{"id": 1, "name": "renamed", "type": "STRING"}, {"id": 0, "name": "part", "type": "BIGINT"},
	}})
	scan := must(f.table.Scan(t.Context(), table.ScanOptions{StatsFor: func(schema.Schema) ([]int, error) { return []int{0, 1}, nil }}))
	if stats := scan.Units()[0].Files[0].Stats; !maps.Equal(stats, map[int]schema.Stats{1: {Lower: "a", Upper: "a", NaNs: -1}}) {
		t.Errorf("the statistics are %v", stats)
	}
}

func BenchmarkScanOfAMillionFiles(b *testing.B) {
	const files, partitions = 1_000_000, 1000
	f := newFixture(b, nil, 1)
	template := f.allEntries()[0]
	for partition := range partitions / 50 {
		entries := make([]manifest.Entry, 50*files/partitions)
		for i := range entries {
			entries[i] = template
			entries[i].Partition = must(binaryrow.Encode([]schema.Type{{Kind: schema.String}}, []schema.Value{fmt.Sprint(partition*50 + i%50)}))
			entries[i].File.Name = fmt.Sprintf("data-%036d-0.parquet", i)
		}
		f.commitEntries(entries...)
	}
	var last *scan.Scan
	for b.Loop() {
		last = f.scan()
	}
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.HeapAlloc)/files, "B/file")
	runtime.KeepAlive(last)
}
