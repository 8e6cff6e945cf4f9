package compact

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/iceberg/manifest"
)

// The model writer fills manifests in order, each entry taking one unit of size.
func TestEveryManifestRewritePlanConverges(t *testing.T) {
	const unit, target = 32 << 10, 8
	of := func(entries []partitionSize) *manifestSummary {
		file := &manifest.File{Length: int64(len(entries)) * unit, LiveFiles: int64(len(entries))}
		return &manifestSummary{header: &manifest.Manifest{File: file}, sizes: sumSizes(slices.Clone(entries))}
	}
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 0))
		var summaries []*manifestSummary
		for range 1 + random.IntN(8) {
			entries, from, span := make([]partitionSize, 1+random.IntN(24)), random.IntN(12), 1+random.IntN(3)
			for i := range entries {
				p := from + random.IntN(span)
				entries[i] = partitionSize{&partitionOrder{fmt.Sprint(p / 6 * int(seed%2)), []schema.Value{int64(p)}}, 1}
			}
			summaries = append(summaries, of(entries))
		}
		for _, run := range planRuns(summaries, target*unit) {
			groups := map[string][]partitionSize{}
			for _, s := range run {
				summaries = slices.DeleteFunc(summaries, func(other *manifestSummary) bool { return other == s })
				for _, l := range s.sizes {
					groups[l.group] = append(groups[l.group], slices.Repeat([]partitionSize{{l.partitionOrder, 1}}, int(l.bytes))...)
				}
			}
			for _, entries := range groups {
				slices.SortFunc(entries, func(a, b partitionSize) int { return comparePartitions(a.partitionOrder, b.partitionOrder) })
				for chunk := range slices.Chunk(entries, target) {
					summaries = append(summaries, of(chunk))
				}
			}
		}
		if again := planRuns(summaries, target*unit); len(again) > 0 {
			t.Fatalf("seed %d: a second plan has %d runs", seed, len(again))
		}
	}
}
