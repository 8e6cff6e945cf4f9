package commit

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/store"
)

// CheckWritable refuses a table that a commit would harm. A job calls it before its
// work, and the commit again, which costs nothing for the same metadata.
func (cm *Committer) CheckWritable(ctx context.Context, current *meta.Table) error {
	if cm.writable.Load() == current {
		return nil
	}
	if err := cm.RefuseMirror(ctx, current); err != nil {
		return err
	}
	if err := cm.catalog.CheckWritable(ctx, current); err != nil {
		return err
	}
	cm.writable.Store(current)
	return nil
}

// RefuseMirror refuses metadata that another format's writer derives from its own. That
// writer takes the next version for granted, so a commit of ours would hide one of its own.
func (cm *Committer) RefuseMirror(ctx context.Context, t *meta.Table) error {
	original, err := cm.mirroredTable(ctx, t)
	if err != nil || original == "" {
		return err
	}
	return fault.Unsupportedf("this Iceberg metadata only mirrors %s, whose writers would not see a change to it; "+
		"maintain that table instead, and keep rules off its mirror", original)
}

// mirroredTable describes the table that the metadata mirrors, or returns "".
func (cm *Committer) mirroredTable(ctx context.Context, t *meta.Table) (string, error) {
	head := t.Head(meta.MainBranch)
	switch {
	case t.Properties["delta-version"] != "": // set by UniForm
		return "a Delta Lake table", nil
	case t.Properties["XTABLE_METADATA"] != "" || head != nil && head.Summary["XTABLE_METADATA"] != "":
		return "the source table of Apache XTable", nil
	}
	for _, folder := range possibleOriginals(t) {
		schemas, err := cm.source.Store().List(ctx, store.Join(folder, "schema"))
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
	return meta.DistinctFolders(folders...)
}
