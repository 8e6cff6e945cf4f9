package iceberg

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/iceberg/catalog"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// Metadata that can be loaded need not be the last word on a table: it can mirror a table
// of another format, or be one of several histories over the same files. Every commit
// passes authorizeCommit, and every deletion loadDeletable.

// authorizeCommit refuses a table that a commit would harm. A job calls it before its
// work, and the commit again, which costs nothing for the same metadata.
func (h *handle) authorizeCommit(ctx context.Context, current *meta.Table) error {
	if h.authorized.Load() == current {
		return nil
	}
	if err := h.refuseMirror(ctx, current); err != nil {
		return err
	}
	if err := h.pointer.CheckWritable(ctx, current); err != nil {
		return err
	}
	h.authorized.Store(current)
	return nil
}

// loadDeletable returns the metadata of a table whose unreferenced files are nobody's, and
// a listing of its metadata folders that is no newer.
func (h *handle) loadDeletable(ctx context.Context) (current *meta.Table, listed []folderEntry, err error) {
	if current, err = h.loadPlain(ctx); err != nil {
		return nil, nil, err
	}
	if err := h.refuseKept(current); err != nil {
		return nil, nil, err
	}
	if err := h.refuseMirror(ctx, current); err != nil {
		return nil, nil, err
	}
	if err := catalog.CheckCurrent(ctx, h.pointer, current); err != nil {
		return nil, nil, err
	}
	if err := h.refuseSharedFolder(ctx, current); err != nil {
		return nil, nil, err
	}
	if listed, err = h.listMetadata(ctx, current); err != nil {
		return nil, nil, err
	}
	if current, err = h.loadPlain(ctx); err != nil {
		return nil, nil, err
	}
	if err := h.refuseCopy(listed, current); err != nil {
		return nil, nil, err
	}
	return current, listed, h.refuseFork(ctx, listed, current)
}

// refuseKept refuses a table that says, or whose catalog says, that others need its files.
func (h *handle) refuseKept(t *meta.Table) error {
	servedByNessie := t.Properties["nessie.commit.id"] != "" || t.Properties["nessie.catalog.content-id"] != ""
	showsHistory := len(t.Log) > 0 && len(t.Snapshots) > 1
	switch {
	case catalog.IsNessie(h.pointer), servedByNessie && !showsHistory:
		return fault.Unsupportedf("the table is in Nessie, whose other branches, tags and commits need files that this metadata does not name; " +
			"only Nessie's own garbage collector can tell which may go")
	case servedByNessie:
		return fault.Unsupportedf("the table has properties named nessie.*, so Nessie's branches, tags and commits may need its files; " +
			"once Nessie no longer has the table, unset those properties")
	case catalog.HidesHistory(h.pointer, t):
		return fault.Unsupportedf("the catalog serves one snapshot of the table and none of its history, so it may keep versions that need " +
			"other files; leave the clean-up to the catalog")
	case !t.Properties.Bool("gc.enabled", true):
		return fault.Unsupportedf("table property gc.enabled is %q, which says that others may use the table's files; "+
			"leave the clean-up to whoever owns them", t.Properties["gc.enabled"])
	default:
		return nil
	}
}

// refuseSharedFolder refuses a table whose folder also has the files of another format.
func (h *handle) refuseSharedFolder(ctx context.Context, t *meta.Table) error {
	entries, err := h.store.List(ctx, t.Location)
	if err != nil {
		return err
	}
	children := make([]string, len(entries))
	for i, e := range entries {
		children[i] = e.Name
	}
	if other := otherFormat(children); other != "" {
		return fault.Unsupportedf("%s also holds a %s table, whose files the Iceberg metadata may only mirror; clean it as that table", t.Location, other)
	}
	return nil
}

// refuseMirror refuses metadata that another format's writer derives from its own. That
// writer takes the next version for granted, so a commit of ours would hide one of its own.
func (h *handle) refuseMirror(ctx context.Context, t *meta.Table) error {
	original, err := h.mirroredTable(ctx, t)
	if err != nil || original == "" {
		return err
	}
	return fault.Unsupportedf("this Iceberg metadata only mirrors %s, whose writers would not see a change to it; "+
		"maintain that table instead, and keep rules off its mirror", original)
}

// mirroredTable describes the table that the metadata mirrors, or returns "".
func (h *handle) mirroredTable(ctx context.Context, t *meta.Table) (string, error) {
	head := t.Head(meta.MainBranch)
	switch {
	case t.Properties["delta-version"] != "": // set by UniForm
		return "a Delta Lake table", nil
	case t.Properties["XTABLE_METADATA"] != "" || head != nil && head.Summary["XTABLE_METADATA"] != "":
		return "the source table of Apache XTable", nil
	}
	for _, folder := range possibleOriginals(t) {
		schemas, err := h.store.List(ctx, store.Join(folder, "schema"))
		if err != nil {
			return "", err
		}
		if slices.ContainsFunc(schemas, func(e store.Entry) bool { return strings.HasPrefix(e.Name, "schema-") }) {
			return "the Paimon table at " + folder, nil
		}
	}
	if head != nil && head.Summary["paimon-commit-identity"] != "" {
		return "a Paimon table", nil
	}
	return "", nil
}

// paimonCatalogStorage matches the files that Paimon keeps for a mirror outside the table's folder.
var paimonCatalogStorage = regexp.MustCompile(`^(.+)/iceberg/([^/]+)/([^/]+)/metadata/[^/]+$`)

// possibleOriginals returns the folders in which a Paimon table would be. Paimon numbers a
// mirror's snapshots as its own, from 1, whereas Iceberg's writers draw 63 random bits.
func possibleOriginals(t *meta.Table) []string {
	const highestCounted = 1 << 32
	i := slices.IndexFunc(t.Snapshots, func(s *meta.Snapshot) bool { return s.ID < highestCounted })
	if i < 0 {
		return nil
	}
	list := t.Snapshots[i].ManifestList
	folders := []string{t.Location, store.Parent(store.Parent(list))}
	if m := paimonCatalogStorage.FindStringSubmatch(list); m != nil {
		folders = append(folders, store.Join(m[1], m[2]+".db", m[3]))
	}
	return distinctFolders(folders...)
}

func (h *handle) Footprint(ctx context.Context) (table.Footprint, error) {
	current, err := h.pointer.Load(ctx)
	if err != nil {
		return table.Footprint{}, err
	}
	return table.Footprint{Lineage: current.UUID, Home: current.Location, Folders: writtenFolders(current)}, nil
}
