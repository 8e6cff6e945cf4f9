package meta

import (
	"strconv"
	"testing"
)

func TestTheTotalsCacheForgetsTheOldestManifests(t *testing.T) {
	l := NewManifestTotalsCache(1000)
	for i := range 100 {
		l.Put(strconv.Itoa(i), &ManifestSum{added: make([]uint64, 52)})
	}
	l.Put("99", &ManifestSum{})
	if len(l.byLocation) != 10 || l.get("89") != nil || len(l.get("99").added) != 52 {
		t.Errorf("it holds %d manifests", len(l.byLocation))
	}
}
