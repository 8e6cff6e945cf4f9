package compact

import (
	"strings"
	"testing"

	"maintd/host/internal/table"
)

func bucketWithLevels(levels ...int) *table.Unit {
	unit := &table.Unit{Order: table.SortedRuns, MaxLevel: 5}
	for _, level := range levels {
		unit.Files = append(unit.Files, &table.File{Level: level, Keys: &table.Keys{}})
	}
	return unit
}

func TestAGroupMustBeTheNewestWholeRunsAndLandAboveTheRest(t *testing.T) {
	unit := bucketWithLevels(0, 0, 2, 2, 5)
	for _, c := range []struct {
		first, end, level int
		want              string
	}{
		{0, 2, 1, ""}, {0, 4, 2, ""}, {0, 4, 4, ""}, {0, 5, 5, ""},
		{1, 4, 4, "leaves out a run that is newer"},
		{0, 1, 1, "only part of level 0"},
		{0, 3, 2, "only part of level 2"},
		{0, 2, 0, "must be at least 1"},
		{0, 5, 4, "must be at least 5"},
		{0, 2, 2, "an older run stays at level 2"},
	} {
		err := CheckRuns(table.Group{Unit: unit, Files: unit.Files[c.first:c.end], OutputLevel: c.level})
		if (err == nil) != (c.want == "") || (err != nil && !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestOneRunAtItsLevelGainsOnlyByLosingRetractions(t *testing.T) {
	unit := bucketWithLevels(5, 5)
	group := table.Group{Unit: unit, Files: unit.Files, OutputLevel: 5}
	if runsGain(group) {
		t.Error("a finished bucket would be rewritten for ever")
	}
	unit.Files[1].Keys.Retractions = 1
	if !runsGain(group) {
		t.Error("retractions at the top level would stay for ever")
	}
}
