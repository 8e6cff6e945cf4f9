package job

import (
	"slices"
	"testing"

	"maintd/host/internal/table"
)

func TestAWithheldFileCutsOnlyAnOrderedUnit(t *testing.T) {
	files := []*table.File{{}, {}, {Location: "x.orc", Withheld: &table.Skip{Code: "orc"}}, {}}
	var skipped Skips
	o := makeOffer([]table.Unit{{Order: table.Ordered, Files: files}, {Files: files}}, selection{}, &skipped)
	var ranges [][2]int
	for _, s := range o.stretches {
		ranges = append(ranges, [2]int{s.first, s.count})
	}
	if want := [][2]int{{0, 2}, {2, 1}, {3, 3}}; !slices.Equal(ranges, want) {
		t.Errorf("got %v; want %v", ranges, want)
	}
	if len(skipped) != 1 || len(skipped[0].Files) != 2 {
		t.Errorf("got %+v", skipped)
	}
}
