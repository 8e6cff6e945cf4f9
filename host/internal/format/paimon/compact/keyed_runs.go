package compact

import (
	"errors"
	"fmt"
	"slices"

	"maintd/host/internal/table"
)

// A primary-key bucket is a list of sorted runs, newest first: each file at
// level 0, then each higher level.

// CheckRuns refuses a group after which an older version of a key could lie
// above a newer one. The group's files are in their unit's order.
func CheckRuns(group table.Group) error {
	taken, all := group.Files, group.Unit.Files
	if !slices.Equal(taken, all[:len(taken)]) {
		return errors.New("it leaves out a run that is newer than one it takes")
	}
	oldest := taken[len(taken)-1].Level
	if least := max(oldest, min(1, group.Unit.MaxLevel)); group.OutputLevel < least {
		return fmt.Errorf("its output level is %d, and must be at least %d", group.OutputLevel, least)
	}
	if len(taken) == len(all) {
		return nil
	}
	switch next := all[len(taken)].Level; {
	case next == oldest:
		return fmt.Errorf("it takes only part of level %d", next)
	case group.OutputLevel >= next:
		return fmt.Errorf("its output level is %d, but an older run stays at level %d", group.OutputLevel, next)
	}
	return nil
}

// runsGain reports whether a group merges runs, moves one up, or can drop
// retractions.
func runsGain(group table.Group) bool {
	first, last := group.Files[0], group.Files[len(group.Files)-1]
	if first.Level < group.OutputLevel || (last.Level == 0 && first != last) {
		return true
	}
	return len(group.Files) == len(group.Unit.Files) && first.Level > 0 &&
		slices.ContainsFunc(group.Files, func(f *table.File) bool { return f.Keys.Retractions != 0 })
}
