package manifest

import (
	"fmt"
	"testing"
)

func BenchmarkManifests(b *testing.B) {
	for _, count := range []int{1, 20_000} {
		entries := make([]Entry, count)
		for i := range entries {
			entries[i] = entryIn(int64(i%50), Add, 0)
			entries[i].File.Name = fmt.Sprintf("data-%036x-0.parquet", uint64(i)*0x9e3779b97f4a7c15)
		}
		data, meta, err := Encode("manifest-0", entries, partitionTypes, "zstd")
		must(0, err)
		b.Run(fmt.Sprint("read/", count), func(b *testing.B) {
			for b.Loop() {
				must(0, ReadEntries(data, meta, func(*Entry) error { return nil }))
			}
		})
		b.Run(fmt.Sprint("write/", count), func(b *testing.B) {
			for b.Loop() {
				_, _, err := Encode("manifest-0", entries, partitionTypes, "zstd")
				must(0, err)
			}
		})
	}
}
