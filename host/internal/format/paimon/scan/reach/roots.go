package reach

import (
	"slices"

	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/table"
)

// Need is how much a root depends on a file.
type Need int8

const (
	unneeded Need = iota
	// wanted files are kept, but a sound table may lack them.
	wanted
	Required
)

// Root is a snapshot, or a copy of one, with what it needs of each of its lists.
type Root struct {
	*meta.Snapshot
	Branch *BranchRefs
	kind   table.FileKind
	// Location is empty for a head that only the catalog has.
	Location string

	base, delta, changelog Need
	// keepsOverwritten is set if a stream may retract the files that the delta deletes.
	keepsOverwritten bool
	// Excludes makes a walk leave out the files that this root requires, whoever else needs them.
	Excludes bool
	// deletesUnknown is set by a walk that could not tell which of the root's files are deleted.
	deletesUnknown bool
}

// isReadInFull is false for a changelog, of which only the changes are read.
func (r *Root) isReadInFull() bool { return r.kind != meta.FileLongChangelog }

func producesChangelog(options tableschema.Options) bool {
	return options.Word("changelog-producer", "none") != "none"
}

func (h *BranchRefs) SnapshotRoot(s *meta.Snapshot) *Root {
	r := &Root{
		Snapshot: s, Branch: h, kind: meta.FileSnapshot, Location: h.SnapshotLocation(s.ID), base: Required, delta: Required,
		changelog: Required,
	}
	if len(h.Snapshots) == 0 || s.ID <= h.Snapshots[0].ID {
		r.changelog = wanted // it may have come back from a tag, which keeps none
	}
	r.keepsOverwritten = s.CommitKind == meta.KindOverwrite && len(h.Changelogs) > 0 && !producesChangelog(h.Schema.Options)
	return r
}

func (h *BranchRefs) SnapshotRoots(snapshots []*meta.Snapshot) (roots []*Root) {
	for _, s := range snapshots {
		roots = append(roots, h.SnapshotRoot(s))
	}
	return roots
}

func (h *BranchRefs) TagRoot(t meta.Tag) *Root {
	return &Root{Snapshot: t.Snapshot, Branch: h, kind: meta.FileTag, Location: h.TagLocation(t.Name), base: Required, delta: Required}
}

// ChangelogRoots need their changelog files or, without a producer, their deltas.
func (h *BranchRefs) ChangelogRoots(changelogs []*meta.Snapshot) (roots []*Root) {
	// A job can have a producer of its own, and then Java has removed the deltas.
	hasList := func(s *meta.Snapshot) bool { return s.ChangelogList != "" }
	everProduced := slices.ContainsFunc(h.Changelogs, hasList) || slices.ContainsFunc(h.Snapshots, hasList)
	// Once the options no longer keep changelogs, Java's expiry takes their manifests.
	rules, _ := meta.ReadRetention(h.Schema.Options, h.Schema.Options, table.Retention{})
	for _, s := range changelogs {
		r := &Root{Snapshot: s, Branch: h, kind: meta.FileLongChangelog, Location: h.ChangelogLocation(s.ID), changelog: Required}
		if len(h.Changelogs) == 0 || s.ID <= h.Changelogs[0].ID {
			r.changelog = wanted // Java's expiry of it may have stopped half-way
		}
		if !producesChangelog(h.Schema.Options) {
			r.base, r.delta, r.keepsOverwritten = wanted, wanted, s.CommitKind == meta.KindOverwrite
			if s.CommitKind == meta.KindAppend && s.SchemaID == h.Schema.ID && rules.Decoupled && !everProduced {
				r.delta = r.changelog
			}
		}
		roots = append(roots, r)
	}
	return roots
}

// RootsOf returns all that an inventory retains.
func RootsOf(all []*BranchRefs) (roots []*Root) {
	for _, h := range all {
		roots = append(roots, h.SnapshotRoots(h.Snapshots)...)
		if h.headIsUnwritten() {
			head := h.SnapshotRoot(h.Head)
			head.Location = ""
			roots = append(roots, head)
		}
		for _, t := range h.Tags {
			roots = append(roots, h.TagRoot(t))
		}
		roots = append(roots, h.ChangelogRoots(h.Changelogs)...)
	}
	return roots
}

func (h *BranchRefs) headIsUnwritten() bool {
	return h.Head != nil && !slices.ContainsFunc(h.Snapshots, h.Head.IsCopyOf)
}
