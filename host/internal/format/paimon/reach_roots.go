package paimon

import (
	"slices"

	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/table"
)

// The kinds of file.
const (
	fileSnapshot      table.FileKind = "snapshot"
	fileTag           table.FileKind = "tag"
	fileLongChangelog table.FileKind = "long-lived changelog"
	fileConsumer      table.FileKind = "consumer"
	fileSchemaVersion table.FileKind = "schema"
	fileList          table.FileKind = "manifest list"
	fileManifest      table.FileKind = "manifest"
	fileSidecar       table.FileKind = "manifest sidecar"
	fileData          table.FileKind = "data"
	fileChangelog     table.FileKind = "changelog"
	fileExtra         table.FileKind = "extra file"
	fileIndexManifest table.FileKind = "index manifest"
	fileIndex         table.FileKind = "index"
	fileStatistics    table.FileKind = "statistics"
	fileTagSuccess    table.FileKind = "tag success file"
)

// need is how much a root depends on a file.
type need int8

const (
	unneeded need = iota
	// wanted files are kept, but a sound table may lack them.
	wanted
	required
)

// root is a snapshot, or a copy of one, with what it needs of each of its lists.
type root struct {
	*snapshot
	on   *holdings
	kind table.FileKind
	// location is empty for a head that only the catalog has.
	location string

	base, delta, changelog need
	// keepsOverwritten is set if a stream may retract the files that the delta deletes.
	keepsOverwritten bool
	// spares makes a walk leave out what the root requires.
	spares bool
	// incomplete is set by a walk that could not tell which of the root's files are deleted.
	incomplete bool
}

// isReadInFull is false for a changelog, of which only the changes are read.
func (r *root) isReadInFull() bool { return r.kind != fileLongChangelog }

func producesChangelog(options tableschema.Options) bool {
	return options.Word("changelog-producer", "none") != "none"
}

func (h *holdings) snapshotRoot(s *snapshot) *root {
	r := &root{snapshot: s, on: h, kind: fileSnapshot, location: h.snapshotLocation(s.ID), base: required, delta: required, changelog: required}
	if len(h.snapshots) == 0 || s.ID <= h.snapshots[0].ID {
		r.changelog = wanted // it may have come back from a tag, which keeps none
	}
	r.keepsOverwritten = s.CommitKind == kindOverwrite && len(h.changelogs) > 0 && !producesChangelog(h.current.Options)
	return r
}

func (h *holdings) tagRoot(t tag) *root {
	return &root{snapshot: t.snapshot, on: h, kind: fileTag, location: h.tagLocation(t.name), base: required, delta: required}
}

// changelogRoots need their changelog files or, without a producer, their deltas.
func (h *holdings) changelogRoots(changelogs []*snapshot) (roots []*root) {
	// A job can have a producer of its own, and then Java has removed the deltas.
	hasList := func(s *snapshot) bool { return s.ChangelogList != "" }
	everProduced := slices.ContainsFunc(h.changelogs, hasList) || slices.ContainsFunc(h.snapshots, hasList)
	// Once the options no longer keep changelogs, Java's expiry takes their manifests.
	rules, _ := readRetention(h.current.Options, h.current.Options, table.Retention{})
	for _, s := range changelogs {
		r := &root{snapshot: s, on: h, kind: fileLongChangelog, location: h.changelogLocation(s.ID), changelog: required}
		if len(h.changelogs) == 0 || s.ID <= h.changelogs[0].ID {
			r.changelog = wanted // Java's expiry of it may have stopped half-way
		}
		if !producesChangelog(h.current.Options) {
			r.base, r.delta, r.keepsOverwritten = wanted, wanted, s.CommitKind == kindOverwrite
			if s.CommitKind == kindAppend && s.SchemaID == h.current.ID && rules.decoupled && !everProduced {
				r.delta = r.changelog
			}
		}
		roots = append(roots, r)
	}
	return roots
}

// rootsOf returns all that an inventory retains.
func rootsOf(all []*holdings) (roots []*root) {
	for _, h := range all {
		for _, s := range h.snapshots {
			roots = append(roots, h.snapshotRoot(s))
		}
		if h.headIsUnwritten() {
			head := h.snapshotRoot(h.head)
			head.location = ""
			roots = append(roots, head)
		}
		for _, t := range h.tags {
			roots = append(roots, h.tagRoot(t))
		}
		roots = append(roots, h.changelogRoots(h.changelogs)...)
	}
	return roots
}

func (h *holdings) headIsUnwritten() bool {
	return h.head != nil && !slices.ContainsFunc(h.snapshots, h.head.isCopyOf)
}

// isCopyOf holds however the two are spelled: each commit has a base list of its own.
func (s *snapshot) isCopyOf(other *snapshot) bool {
	return s.ID == other.ID && s.BaseManifestList == other.BaseManifestList
}
