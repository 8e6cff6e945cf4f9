package meta

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"maintd/host/internal/table"
)

// These are keys of the summaries that maintd writes.
const (
	// OverlapsChecked says that no earlier rewrite awaits a repair, except those in OverlapsUnreadable.
	OverlapsChecked = "maintd.overlaps-checked"
	// OverlapsUnreadable has the ids, between commas, of the rewrites that a repair could check only in part.
	OverlapsUnreadable = "maintd.overlaps-unreadable"
	// lastRival is the RivalRewrite of the snapshot's parent, in rivalFormat.
	lastRival = "maintd.rival-rewrite"
)

const (
	rivalFormat = "%d@%d" // the id, and the time in milliseconds
	// rivalMemory is how long a rewrite is passed on. It covers a monthly job.
	rivalMemory = 32 * 24 * time.Hour
)

func (s *Snapshot) isOurs() bool { return s.Summary["engine-name"] == "maintd" }

// IsRivalRewrite reports whether another engine replaced data files. A summary without figures may hide that.
func (s *Snapshot) IsRivalRewrite() bool {
	has := func(figure string) bool { return s.Total(figure) != table.Unknown }
	hasFigures := has("total-data-files") || has("changed-partition-count") || has("manifests-created")
	return s.Summary["operation"] == "replace" && !s.isOurs() && (s.Total("deleted-data-files") > 0 || !hasFigures)
}

// IsUpsert reports whether a writer added equality deletes. Those that maintenance adds, as in a repair, are not new.
func (s *Snapshot) IsUpsert() bool {
	return s.Total("added-equality-delete-files") > 0 && s.Summary["operation"] != "replace" && !s.isOurs()
}

// IsOurEqualityDrop reports whether maintd dropped equality delete files.
func (s *Snapshot) IsOurEqualityDrop() bool {
	return s.isOurs() && s.Total("removed-equality-delete-files") > 0
}

func (s *Snapshot) showsEqualityDeletes() bool {
	return s.Total("total-equality-deletes") > 0 || s.Total("added-equality-delete-files") > 0 ||
		s.Total("removed-equality-delete-files") > 0 || s.Summary[lastRival] != ""
}

// RivalRewrite returns the newest rewrite by another engine, unless it is older than since or than
// every equality delete. It also counts if maintd had just dropped them all.
// The rewrite may have expired, so only its id and time are to be relied on.
func (t *Table) RivalRewrite(head *Snapshot, since time.Time) *Snapshot {
	rival := newestRival(t.Ancestry(head))
	if rival == nil || rival.TimestampMs < since.UnixMilli() {
		return nil
	}
	return rival
}

func newestRival(line []*Snapshot) *Snapshot {
	for i, s := range line {
		if s.IsRivalRewrite() {
			if !slices.ContainsFunc(line[i:], (*Snapshot).showsEqualityDeletes) {
				return nil
			}
			return s
		}
		if note := s.Summary[lastRival]; note != "" {
			rival := &Snapshot{Summary: map[string]string{"operation": "replace"}}
			if _, err := fmt.Sscanf(note, rivalFormat, &rival.ID, &rival.TimestampMs); err == nil {
				return rival
			}
		}
	}
	return nil
}

// PassOnRival notes the parent's RivalRewrite in a new snapshot's summary, so that it outlasts expiry.
func (t *Table) PassOnRival(parent, child *Snapshot) {
	if rival := t.RivalRewrite(parent, time.UnixMilli(child.TimestampMs).Add(-rivalMemory)); rival != nil {
		child.Summary[lastRival] = fmt.Sprintf(rivalFormat, rival.ID, rival.TimestampMs)
	}
}

// UncheckedRewrites returns, newest first, the rewrites by other engines that follow a drop of equality
// deletes by maintd, and that no later snapshot vouches for.
func (t *Table) UncheckedRewrites(head *Snapshot) (rewrites []*Snapshot) {
	followsDrop := false
	for _, s := range slices.Backward(t.Ancestry(head)) {
		if s.Summary[OverlapsChecked] != "" {
			rewrites = slices.DeleteFunc(rewrites, func(rewrite *Snapshot) bool { return !s.listsAsUnreadable(rewrite) })
		}
		if followsDrop && s.IsRivalRewrite() {
			rewrites = append(rewrites, s)
		}
		followsDrop = followsDrop || s.IsOurEqualityDrop()
	}
	slices.Reverse(rewrites)
	return rewrites
}

// IsPartlyRepaired reports whether a repair in a head's history has restored what it could find for a rewrite.
func (t *Table) IsPartlyRepaired(head, rewrite *Snapshot) bool {
	return slices.ContainsFunc(t.Ancestry(head), func(s *Snapshot) bool { return s.listsAsUnreadable(rewrite) })
}

func (s *Snapshot) listsAsUnreadable(rewrite *Snapshot) bool {
	return slices.Contains(strings.Split(s.Summary[OverlapsUnreadable], ","), strconv.FormatInt(rewrite.ID, 10))
}
