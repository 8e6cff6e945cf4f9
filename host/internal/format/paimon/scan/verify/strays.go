package verify

import (
	"context"
	"path"
	"slices"
	"strings"

	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/scan/reach"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// strayFile is a manifest or an index file that nothing refers to. It may be left from a
// commit that failed, or be what a list has lost.
type strayFile struct {
	store.Entry
	location string
}

func isIndexFile(name string) bool {
	return strings.HasPrefix(name, "index-") && !isIndexManifest(name)
}

func isIndexManifest(name string) bool { return strings.HasPrefix(name, "index-manifest-") }

func isManifest(name string) bool {
	return strings.HasPrefix(name, "manifest-") && !strings.HasPrefix(name, "manifest-list-")
}

// strayFiles walks the whole table, once.
func (v *Verifier) strayFiles(ctx context.Context) ([]strayFile, error) {
	return v.strays.Get(true, func() (strays []strayFile, _ error) {
		schema, err := v.LatestSchema(ctx)
		if err != nil {
			return nil, err
		}
		dirs := map[string]bool{store.Join(v.Location(), "manifest"): true, store.Join(v.Location(), "index"): true}
		if external := schema.Options.Text("global-index.external-path", ""); strings.Contains(external, ":/") {
			dirs[external] = true
		}
		inBuckets, referenced := schema.Options.Bool(meta.IndexInDataDirOption, false), map[string]bool{}
		err = reach.Walker{Table: v.Table}.Reach(ctx, func(file table.Reference) error {
			if file.Kind != meta.FileData {
				referenced[path.Base(file.Location)] = true
			} else if inBuckets {
				dirs[store.Parent(file.Location)] = true
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		for dir := range dirs {
			entries, err := v.Store().List(ctx, dir)
			if err != nil {
				return nil, err
			}
			for _, e := range entries {
				if (isIndexFile(e.Name) || isIndexManifest(e.Name) || isManifest(e.Name)) && !referenced[e.Name] {
					strays = append(strays, strayFile{e, store.Join(dir, e.Name)})
				}
			}
		}
		return strays, nil
	})
}

// unexplainedIndexFiles returns the stray index files that no stray index manifest lists
// either. A rollback or a deleted tag leaves the two behind together.
func (v *Verifier) unexplainedIndexFiles(ctx context.Context) ([]strayFile, error) {
	strays, err := v.strayFiles(ctx)
	if err != nil {
		return nil, err
	}
	explained := map[string]bool{}
	for _, stray := range strays {
		if !isIndexManifest(stray.Name) {
			continue
		}
		entries, err := v.ReadIndexEntries(ctx, &meta.Snapshot{IndexManifest: stray.Name})
		if err != nil && !meta.IsLoss(err) {
			return nil, err
		}
		for _, entry := range entries {
			explained[entry.Name] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(strays), func(f strayFile) bool { return !isIndexFile(f.Name) || explained[f.Name] }), nil
}

// unlistedManifests returns the rows that each stray manifest would add.
func (v *Verifier) unlistedManifests(ctx context.Context) (unlisted []table.ManifestTotals, _ error) {
	strays, err := v.strayFiles(ctx)
	if err != nil {
		return nil, err
	}
	for _, stray := range strays {
		if !isManifest(stray.Name) {
			continue
		}
		var rows int64
		err := v.ReadManifestFile(ctx, stray.Name, func(data []byte) error {
			return manifest.ReadUnlisted(data, func(entry *manifest.Entry) error {
				rows += meta.SignedAmount(entry).Files * entry.File.Rows
				return nil
			})
		})
		if err == nil {
			unlisted = append(unlisted, table.ManifestTotals{Rows: rows})
		} else if !meta.IsLoss(err) {
			return nil, err
		}
	}
	return unlisted, nil
}
