package iceberg

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/apache/iceberg-go"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/iceberg/commit"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

var scanAll = table.ScanOptions{StatsFor: func(schema.Schema) ([]int, error) { return []int{1}, nil }}

func TestAScanDescribesFilesAndSharesNoSecret(t *testing.T) {
	f := newFixture(t, map[string]string{"s3.secret-access-key": "x", "write.target-file-size-bytes": "1000"})
	s := must(f.handle.Scan(t.Context(), scanAll))
	unit, info := s.Units()[1], s.Info()
	if got := unit.Files[0].Stats; unit.Partition.String() != "p=b" || len(got) != 1 || got[1] != (schema.Stats{Lower: int64(4), Upper: int64(4)}) {
		t.Errorf("the newest file of %s has %v", unit.Partition, got)
	}
	if len(info.Properties) != 2 || info.TargetFileSize != 1000 || info.PlannerDefaults["target-file-size-bytes"] != "1000" {
		t.Errorf("%+v", info)
	}
	history := must(f.handle.Snapshots(t.Context(), "", time.Time{}))
	if recent := must(f.handle.Snapshots(t.Context(), "", history[1].Time)); len(recent) != 1 || history[0].Files != 2 || recent[0].Files != 4 {
		t.Errorf("history %v, of late %v", history, recent)
	}
	_, err := f.handle.Scan(t.Context(), table.ScanOptions{Branch: "none"})
	f.refused(err, fault.Usage, `no branch "none"`)
	_, err = f.handle.Scan(t.Context(), table.ScanOptions{SnapshotID: new(int64(7))})
	f.refused(err, fault.Usage, "no snapshot 7")
}

func TestUnsupportedFeaturesAreRefusedByName(t *testing.T) {
	property := func(key, value string) func(object) { return func(d object) { d["properties"].(object)[key] = value } }
	first := func(list any) object { return list.([]any)[0].(object) }
	for words, change := range map[string]func(object){
		"encryption":                   property("encryption.key-id", "k"),
		"write.location-provider.impl": property("write.location-provider.impl", "com.example.Places"),
		"lzo":                          property("write.parquet.compression-codec", "lzo"),
		"page-size-bytes":              property("write.parquet.page-size-bytes", "1mb"),
		"name mapping":                 property("schema.name-mapping.default", "{"),
		`"hilbert"`:                    func(d object) { first(first(d["partition-specs"])["fields"])["transform"] = "hilbert" },
		"quaternion":                   func(d object) { first(first(d["schemas"])["fields"])["type"] = "quaternion" },
		"initial default":              func(d object) { first(first(d["schemas"])["fields"])["initial-default"] = object{} },
	} {
		f := newFixture(t, nil)
		f.edit(change)
		f.expect(4)
		_, err := f.table().NewCompaction(t.Context(), f.scan())
		f.refused(err, fault.Unsupported, words)
	}
}

func TestAFileThatIsListedTwiceIsSkipped(t *testing.T) {
	f := newFixture(t, nil)
	s := f.scan()
	twice := s.Units()[0].Files[0]
	again := &commit.Append{Files: []manifest.DataFile{{Location: twice.Location, Partition: twice.Partition, Rows: 1, Size: twice.Size}}}
	must(f.plainTable().committer.Commit(t.Context(), s.Reader, s.Metadata, s.Branch, again))
	for _, file := range f.scan().Units()[0].Files {
		if (file.SkipReason != nil) != (file.Location == twice.Location) {
			t.Errorf("%s is withheld for %v", file.Location, file.SkipReason)
		}
	}
}

// BenchmarkScan lists 100,000 files with the metrics of 20 columns, and has
// iceberg-go decode the same manifests.
func BenchmarkScan(b *testing.B) {
	const count = 100_000
	ctx, dir, st := b.Context(), b.TempDir(), store.New(nil)
	sample := table.Sample{Schema: schema.Schema{{Name: "p", Type: schema.Type{Kind: schema.Int64}}}, PartitionBy: []string{"p"}}
	h := must(Format.CreateSample(ctx, st, dir, sample)).(appender).table
	s, op := must(h.scanner.Start(ctx, table.ScanOptions{})), &commit.Append{}
	counts, bounds := map[int]int64{}, map[int][]byte{}
	for id := range 20 {
		counts[id], bounds[id] = 12345, meta.EncodeValue(sample.Schema[0].Type, int64(id))
	}
	for n := range count {
		op.Files = append(op.Files, manifest.DataFile{
			Location:  fmt.Sprintf("s3://lake/warehouse/db/events/data/p=%d/%060d.parquet", n/100, n),
			Partition: &table.Partition{Spec: &s.Layout.Spec.Spec, Values: []schema.Value{int64(n / 100)}},
			Rows:      1, Size: 1, Metrics: manifest.Metrics{Sizes: counts, Values: counts, Nulls: counts, Lower: bounds, Upper: bounds},
		})
	}
	must(h.committer.Commit(ctx, s.Reader, s.Metadata, s.Branch, op))
	op.Files = nil

	b.Run("maintd", func(b *testing.B) {
		before := heapBytes()
		for b.Loop() {
			s = must(h.scanner.Read(ctx, table.ScanOptions{}))
		}
		b.ReportMetric((heapBytes()-before)/count, "kept-B/file")
	})
	b.Run("iceberg-go", func(b *testing.B) {
		s = must(h.scanner.Read(ctx, table.ScanOptions{}))
		for b.Loop() {
			for _, m := range must(iceberg.ReadManifestList(bytes.NewReader(must(os.ReadFile(s.Snapshot.ManifestList))))) {
				must(iceberg.ReadManifest(m, bytes.NewReader(must(os.ReadFile(m.FilePath()))), true))
			}
		}
	})
}

func heapBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
