package paimon

import (
	"bytes"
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
	// An Avro header has each key and value behind its doubled length.
	const counted, uncounted, miscounted = "maintd.entries\x021", "other.property\x021", "maintd.entries\x022"
	for name, c := range map[string]struct {
		vectors int
		header  string
		isCut   bool
	}{
		"Java's, with a short block": {10, uncounted, false},
		"Java's, with a full block":  {1300, uncounted, true},
		"ours, with all its entries": {1300, counted, false},
		"ours, without one":          {1300, miscounted, true},
	} {
		must(0, os.WriteFile(location, bytes.Replace(withFirstBlockOf(c.vectors), []byte(counted), []byte(c.header), 1), 0o644))
		err := f.table.Verify(f.Context(), nil)
		if found, ok := errors.AsType[*table.Incomplete](err); ok != c.isCut || ok && found.Location != location {
			t.Errorf("%s: got %v, want it incomplete: %t", name, err, c.isCut)
		}
	}
}
