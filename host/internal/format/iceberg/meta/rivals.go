package meta

import (
	"slices"
	"time"

	"maintd/host/internal/table"
)

// OverlapsChecked is the summary key of a snapshot before which no rewrite awaits a repair.
const OverlapsChecked = "maintd.overlaps-checked"

func (s *Snapshot) isOurs() bool { return s.Summary["engine-name"] == "maintd" }

// IsRivalRewrite reports whether another engine replaced data files. A summary without figures may hide that.
func (s *Snapshot) IsRivalRewrite() bool {
	hasFigures := s.Total("total-data-files") != table.Unknown
	return s.Summary["operation"] == "replace" && !s.isOurs() && (s.Total("deleted-data-files") > 0 || !hasFigures)
}

// IsOurEqualityDrop reports whether maintd dropped equality delete files.
func (s *Snapshot) IsOurEqualityDrop() bool {
	return s.isOurs() && s.Total("removed-equality-delete-files") > 0
}

func (s *Snapshot) showsEqualityDeletes() bool {
	return s.Total("total-equality-deletes") > 0 || s.Total("added-equality-delete-files") > 0 ||
		s.Total("removed-equality-delete-files") > 0
}

// RivalRewrite returns the newest rewrite by another engine, unless it is older than since or than
// every equality delete. It also counts if maintd had just dropped them all.
func (t *Table) RivalRewrite(head *Snapshot, since time.Time) *Snapshot {
	line := t.Ancestry(head)
	i := slices.IndexFunc(line, (*Snapshot).IsRivalRewrite)
	if i < 0 || line[i].TimestampMs < since.UnixMilli() || !slices.ContainsFunc(line[i:], (*Snapshot).showsEqualityDeletes) {
		return nil
	}
	return line[i]
}

// UncheckedRewrites returns, newest first, the rewrites by other engines that follow a drop of equality
// deletes by maintd, and that no later snapshot vouches for.
func (t *Table) UncheckedRewrites(head *Snapshot) (rewrites []*Snapshot) {
	followsDrop := false
	for _, s := range slices.Backward(t.Ancestry(head)) {
		if s.Summary[OverlapsChecked] != "" {
			rewrites = nil
		}
		if followsDrop && s.IsRivalRewrite() {
			rewrites = append(rewrites, s)
		}
		followsDrop = followsDrop || s.IsOurEqualityDrop()
	}
	slices.Reverse(rewrites)
	return rewrites
}
