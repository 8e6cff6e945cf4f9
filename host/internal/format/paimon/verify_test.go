package paimon

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/table"
)

func TestAnIndexManifestThatEndsOnAFullBlockMustAccountForTheIndexFiles(t *testing.T) {
	f := newVectorFixture(t, 1)
	f.deleteRows(map[int][]uint64{0: {0}})
	own, location := f.indexFiles()[0], f.table.ManifestLocation(f.head().IndexManifest)
	// The real entry was in a second block, which is lost.
	withFirstBlockOf := func(count int) []byte {
		filler := own
		filler.Name, filler.Vectors = "index-filler", nil
		for i := range count {
			filler.Vectors = append(filler.Vectors, &manifest.DeletionVector{DataFile: fmt.Sprintf("data-%036d-0.parquet", i)})
		}
		return must(manifest.EncodeIndex([]manifest.IndexEntry{filler}, "zstd"))
	}
	for vectors, isCut := range map[int]bool{10: false, 1300: true} {
		must(0, os.WriteFile(location, withFirstBlockOf(vectors), 0o644))
		err := f.table.Verify(f.Context(), nil)
		if found, ok := errors.AsType[*table.Incomplete](err); ok != isCut || ok && found.Location != location {
			t.Errorf("with a last block of %d vectors: got %v, want it incomplete: %t", vectors, err, isCut)
		}
	}
}
