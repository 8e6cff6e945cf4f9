package cleanup

import (
	"context"
	"encoding/json"
	"errors"
	"path"
	"regexp"
	"slices"
	"sync/atomic"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/parallel"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/store"
	"maintd/host/internal/store/cache"
)

// versionsOf returns the metadata files that a table knows as its own, oldest first.
func versionsOf(t *meta.Table) []meta.LoggedFile {
	if t.File == "" { // a REST catalog need not say
		return t.Log
	}
	return append(slices.Clip(t.Log), meta.LoggedFile{File: t.File, LastUpdatedMs: t.LastUpdatedMs})
}

// namesOf leaves out the folders, which writers spell in several ways.
func namesOf(files []meta.LoggedFile) map[string]bool {
	names := make(map[string]bool, len(files))
	for _, f := range files {
		names[path.Base(f.File)] = true
	}
	return names
}

// unlogged returns the listed metadata files that are not in a table's lineage.
func unlogged(listed []folderEntry, t *meta.Table) []folderEntry {
	own := namesOf(versionsOf(t))
	return slices.DeleteFunc(slices.Clone(listed), func(f folderEntry) bool { return own[f.Name] || !meta.IsMetadata(f.Name) })
}

// eachUnlogged visits the table's metadata files that its catalog never made current, if they may be
// newer than the oldest of since. parent is the file that one was made from.
func (cl *Cleaner) eachUnlogged(
	ctx context.Context, listed []folderEntry, current *meta.Table, since []meta.LoggedFile,
	visit func(f folderEntry, parent meta.LoggedFile) error,
) error {
	names := namesOf(since)
	marks := slices.DeleteFunc(slices.Clone(listed), func(f folderEntry) bool { return !names[f.Name] })
	if len(marks) == 0 { // they were written after the listing, or lie elsewhere
		return nil
	}
	oldest := slices.MinFunc(marks, func(a, b folderEntry) int { return a.Modified.Compare(b.Modified) }).Modified
	lowest := meta.Version(since[0].File)
	for _, f := range unlogged(listed, current) {
		if f.Modified.Before(oldest) && meta.Version(f.Name) <= lowest {
			continue
		}
		origin, err := cl.originOf(ctx, f)
		if err == nil && origin.UUID == current.UUID && origin.Parent != nil {
			err = visit(f, *origin.Parent)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// versionOrigin is the table of a metadata file, and the last entry of its log.
type versionOrigin struct {
	UUID   string           `json:"uuid"`
	Parent *meta.LoggedFile `json:"parent"`
}

// originOf is zero for a file that is gone or does not parse.
func (cl *Cleaner) originOf(ctx context.Context, f folderEntry) (origin versionOrigin, _ error) {
	fact, err := cache.Learn(ctx, f.location(), "iceberg origin 1", func() ([]byte, error) {
		version, err := cl.readAnyVersion(ctx, f)
		if version == nil {
			return nil, err
		}
		found := versionOrigin{UUID: version.UUID}
		if n := len(version.Log); n > 0 {
			found.Parent = &version.Log[n-1]
		}
		return json.Marshal(found)
	})
	if err == nil && len(fact) > 0 {
		err = json.Unmarshal(fact, &origin)
	}
	return origin, err
}

// readVersion returns nil for a file that is gone, or no version of the current table.
func (cl *Cleaner) readVersion(ctx context.Context, f folderEntry, current *meta.Table) (*meta.Table, error) {
	version, err := cl.readAnyVersion(ctx, f)
	if version == nil || version.UUID != current.UUID {
		return nil, err
	}
	return version, nil
}

func (cl *Cleaner) readAnyVersion(ctx context.Context, f folderEntry) (*meta.Table, error) {
	stored, err := cl.source.Store().Read(ctx, f.location(), meta.MaxBytes)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	// A file that does not parse cannot be any catalog's current version.
	version, err := meta.Parse(f.location(), stored)
	if fault.ClassOf(err) == fault.Unsupported {
		return nil, err
	}
	return version, nil
}

// eachSuccessor visits the metadata files that were made from the current one: a commit
// that is under way or has failed, a restore that waits to be registered, or the first
// commit through another catalog.
func (cl *Cleaner) eachSuccessor(ctx context.Context, listed []folderEntry, current *meta.Table, visit func(*meta.Table) error) error {
	return cl.eachUnlogged(ctx, listed, current, []meta.LoggedFile{{File: current.File}}, func(f folderEntry, parent meta.LoggedFile) error {
		if path.Base(parent.File) != path.Base(current.File) {
			return nil
		}
		next, err := cl.readVersion(ctx, f, current)
		if next == nil {
			return err
		}
		return visit(next)
	})
}

// refuseFork looks for metadata that was made from a file which this catalog never made
// current. No lost race leaves that, so another catalog has the table too. The files must
// have been listed before the metadata was loaded.
func (cl *Cleaner) refuseFork(ctx context.Context, listed []folderEntry, current *meta.Table) error {
	lineage := versionsOf(current)
	own := namesOf(lineage)
	return cl.eachUnlogged(ctx, listed, current, lineage, func(f folderEntry, parent meta.LoggedFile) error {
		if own[path.Base(parent.File)] || parent.LastUpdatedMs <= lineage[0].LastUpdatedMs {
			return nil
		}
		return fault.Unsupportedf("%s continues a history that this catalog does not know, so another catalog may write to the same table; "+
			"keep the table in one catalog, and delete the metadata files of the history that was given up", f.location())
	})
}

// refuseCopy recognises a copied folder that has been registered as a table. Its
// metadata still names the original's files.
func (cl *Cleaner) refuseCopy(listed []folderEntry, current *meta.Table) error {
	own := store.Canonical(cl.source.MetadataDir(current))
	for _, f := range listed {
		if f.Name == path.Base(current.File) && store.Canonical(f.dir) == own && store.Canonical(store.Parent(current.File)) != own {
			return fault.Unsupportedf("%s is a copy of %s, and names the original's files; give the copy paths of its own with rewrite_table_path, "+
				"or commit to it once if the original is no longer in use", current.File, f.location())
		}
	}
	return nil
}

// otherTable returns a metadata file with another table's UUID, or "".
func (cl *Cleaner) otherTable(ctx context.Context, listed []folderEntry, current *meta.Table) (string, error) {
	var found atomic.Pointer[string]
	err := parallel.Each(ctx, scan.ParallelReads, unlogged(listed, current), func(ctx context.Context, f folderEntry) error {
		if found.Load() != nil {
			return nil
		}
		id, err := cache.Learn(ctx, f.location(), "iceberg uuid 1", func() ([]byte, error) {
			id, err := cl.tableUUID(ctx, f)
			return []byte(id), err
		})
		if errors.Is(err, store.ErrNotFound) {
			return nil
		}
		if len(id) > 0 && string(id) != current.UUID {
			found.Store(new(f.location()))
		}
		return err
	})
	if file := found.Load(); file != nil {
		return *file, err
	}
	return "", err
}

var uuidMember = regexp.MustCompile(`"table-uuid"\s*:\s*"([^"]+)"`)

// tableUUID returns "" for a file that has none. Of a large file it first reads only the two ends:
// Java writes the UUID first, and writers that sort their keys write it last.
func (cl *Cleaner) tableUUID(ctx context.Context, f folderEntry) (string, error) {
	const peekBytes = 1024
	if f.Size > 16*peekBytes {
		for _, offset := range []int64{0, f.Size - peekBytes} {
			part := make([]byte, peekBytes)
			if err := cl.source.Store().ReadAt(ctx, f.location(), part, offset); err != nil {
				return "", err
			}
			if m := uuidMember.FindSubmatch(part); m != nil {
				return string(m[1]), nil
			}
		}
	}
	stored, err := cl.source.Store().Read(ctx, f.location(), meta.MaxBytes)
	if err != nil {
		return "", err
	}
	plain, _ := meta.Decompress(stored) // of a file that is cut short, the start will do
	if m := uuidMember.FindSubmatch(plain); m != nil {
		return string(m[1]), nil
	}
	return "", nil
}
