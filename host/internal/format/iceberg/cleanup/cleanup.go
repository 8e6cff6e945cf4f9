// Package cleanup expires and restores snapshots, tells the files that a table needs from orphans, and
// finds and drops damage. Whatever leads to a deletion starts with loadDeletable.
package cleanup

import (
	"context"
	"sync"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/iceberg/commit"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/table"
)

// Catalog is what clean-up must know of a table's catalog.
type Catalog interface {
	// CheckCurrent refuses metadata that another catalog may have replaced.
	CheckCurrent(ctx context.Context, current *meta.Table) error
	// IsDoubtful reports, without a request, that CheckCurrent would refuse the metadata. It may miss a reason.
	IsDoubtful(current *meta.Table) bool
	// Rebases reports whether a change may be applied on top of commits that its author has not seen.
	Rebases() bool
	IsNessie() bool
	// HidesHistory reports whether the catalog may keep versions that it does not show.
	HidesHistory(current *meta.Table) bool
}

// Cleaner is a table.Cleanable, a table.Checkable and a table.RetentionReader.
type Cleaner struct {
	source    *meta.Source
	scanner   *scan.Scanner
	committer *commit.Committer
	catalog   Catalog
	// notStray has the locations of the metadata files that were found not to be stray heads.
	notStray sync.Map
}

// New returns the Cleaner of one table.
func New(source *meta.Source, scanner *scan.Scanner, committer *commit.Committer, catalog Catalog) *Cleaner {
	return &Cleaner{source: source, scanner: scanner, committer: committer, catalog: catalog}
}

// loadDeletable returns the current metadata, and a listing of the metadata folders that was made
// before it was loaded. It refuses a table whose unreferenced files someone else may need: metadata
// can mirror a table of another format, or be one of several histories over the same files.
func (cl *Cleaner) loadDeletable(ctx context.Context) (current *meta.Table, listed []folderEntry, err error) {
	if current, err = cl.loadUnencrypted(ctx); err != nil {
		return nil, nil, err
	}
	if err := cl.refuseSharedFiles(current); err != nil {
		return nil, nil, err
	}
	if err := cl.committer.RefuseMirror(ctx, current); err != nil {
		return nil, nil, err
	}
	if err := cl.catalog.CheckCurrent(ctx, current); err != nil {
		return nil, nil, err
	}
	if err := cl.refuseSharedFolder(ctx, current); err != nil {
		return nil, nil, err
	}
	if listed, err = cl.listMetadata(ctx, current); err != nil {
		return nil, nil, err
	}
	if current, err = cl.loadUnencrypted(ctx); err != nil {
		return nil, nil, err
	}
	if err := cl.refuseCopy(listed, current); err != nil {
		return nil, nil, err
	}
	return current, listed, cl.refuseFork(ctx, listed, current)
}

// refuseSharedFiles refuses a table that says, or whose catalog says, that others need its files.
func (cl *Cleaner) refuseSharedFiles(t *meta.Table) error {
	servedByNessie := t.Properties["nessie.commit.id"] != "" || t.Properties["nessie.catalog.content-id"] != ""
	showsHistory := len(t.Log) > 0 && len(t.Snapshots) > 1
	switch {
	case cl.catalog.IsNessie(), servedByNessie && !showsHistory:
		return fault.Unsupportedf("the table is in Nessie, whose other branches, tags and commits need files that this metadata does not name; " +
			"only Nessie's own garbage collector can tell which may go")
	case servedByNessie:
		return fault.Unsupportedf("the table has properties named nessie.*, so Nessie's branches, tags and commits may need its files; " +
			"once Nessie no longer has the table, unset those properties")
	case cl.catalog.HidesHistory(t):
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
func (cl *Cleaner) refuseSharedFolder(ctx context.Context, t *meta.Table) error {
	entries, err := cl.source.Store().List(ctx, t.Location)
	if err != nil {
		return err
	}
	children := make([]string, len(entries))
	for i, e := range entries {
		children[i] = e.Name
	}
	if other := otherFormat(children); other != "" {
		return fault.Unsupportedf("%s also holds a %s table, whose files the Iceberg metadata may only mirror; clean it as that table",
			t.Location, other)
	}
	return nil
}

// Footprint implements table.Cleanable.
func (cl *Cleaner) Footprint(ctx context.Context) (table.Footprint, error) {
	current, err := cl.source.Load(ctx)
	if err != nil {
		return table.Footprint{}, err
	}
	return table.Footprint{Lineage: current.UUID, Home: current.Location, Folders: writtenFolders(current)}, nil
}

// loadUnencrypted refuses a table whose manifests may be encrypted.
func (cl *Cleaner) loadUnencrypted(ctx context.Context) (*meta.Table, error) {
	current, err := cl.source.Load(ctx)
	if err == nil && current.IsEncrypted() {
		return nil, fault.Unsupportedf("Iceberg tables with encryption cannot be cleaned or checked, as their manifests cannot be read")
	}
	return current, err
}
