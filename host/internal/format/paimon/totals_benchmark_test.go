package paimon

import (
	"testing"

	"github.com/google/uuid"

	"maintd/host/internal/format/paimon/manifest"
)

// manyFiles has 100 commits of 1,000 entries each.
func manyFiles(b *testing.B) *fixture {
	f := newFixture(b, nil, 1)
	entry := f.allEntries()[0]
	for range 100 {
		entries := make([]manifest.Entry, 1000)
		for i := range entries {
			entries[i] = entry
			entries[i].File.Name = "data-" + uuid.NewString() + "-0.parquet"
		}
		f.commitEntries(entries...)
	}
	return f
}

func BenchmarkTally(b *testing.B) {
	f := manyFiles(b)
	saved := must(f.table.Tally(b.Context(), "", nil)).Saved
	f.append(2)
	for name, from := range map[string][]byte{"afresh": nil, "one commit behind": saved} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must(f.table.Tally(b.Context(), "", from))
			}
		})
	}
}

func BenchmarkCompactManifests(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		f := manyFiles(b)
		b.StartTimer()
		must(f.compactManifests(false))
	}
}
