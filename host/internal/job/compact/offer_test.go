package compact

import (
	"slices"
	"testing"

	"maintd/host/internal/job"
	"maintd/host/internal/table"
)

func TestAWithheldFileCutsOnlyAnOrderedUnit(t *testing.T) {
	files := []*table.File{{}, {}, {Location: "x.orc", SkipReason: &table.Skip{Code: "orc"}}, {}}
	var skipped job.Skips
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

func TestOneWithheldFileWithholdsItsWholeBucket(t *testing.T) {
	bucket := func(levels ...int) *table.Unit {
		unit := &table.Unit{Order: table.SortedRuns, MaxLevel: 5}
		for _, level := range levels {
			unit.Files = append(unit.Files, &table.File{Level: level})
		}
		return unit
	}
	blocked, free := bucket(0, 0, 5), bucket(0, 5)
	blocked.Files[2].SkipReason = &table.Skip{Code: "orc"}
	var skipped job.Skips
	if o := makeOffer([]table.Unit{*blocked, *free}, selection{}, &skipped); len(o.files) != 2 || len(skipped[0].Files) != 3 {
		t.Errorf("offered %d files and skipped %+v", len(o.files), skipped)
	}
}
