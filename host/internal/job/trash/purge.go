package trash

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"time"

	"maintd/host/internal/store"
)

var (
	isHashedName = regexp.MustCompile(`^[0-9a-f]{32}$`).MatchString
	// The last is what the store leaves of a write that was killed.
	isRecordFile = regexp.MustCompile(`^(undo[.-]json|\d+[.-]json[.-]gz|` + probeName + `|\.maintd-.*\.tmp)$`).MatchString
)

// Finish counts what the trash holds of the run, and starts its grace period. A run
// without a trash leaves no record.
func (r *Run) Finish(ctx context.Context) error {
	r.Finished = time.Now().UTC()
	if r.NoTrash {
		r.PurgeAfter = r.Finished
		return r.Purge(ctx, &Tally{})
	}
	r.Files, r.Bytes = 0, 0
	for _, bin := range r.bins() {
		held, err := r.held(ctx, bin)
		if err != nil {
			return err
		}
		for _, size := range held {
			r.Files, r.Bytes = r.Files+1, r.Bytes+size
		}
	}
	return r.Keep(ctx)
}

// Keep starts the grace period afresh.
func (r *Run) Keep(ctx context.Context) error {
	r.PurgeAfter = time.Now().UTC().Add(time.Duration(r.GraceMs) * time.Millisecond)
	if err := r.Save(ctx); err != nil {
		return err
	}
	return r.Mark(ctx)
}

// Mark makes listings show when the run is due.
func (r *Run) Mark(ctx context.Context) error {
	return r.trash.files.Write(ctx, store.Join(r.trashFolder(0), r.markerPrefix()+r.PurgeAfter.UTC().Format(timeLayout)), nil)
}

func (r *Run) markerPrefix() string { return r.placement.fileName("_" + r.ID + ".due-") }

// Purge deletes the run for good. It goes by listings of the run's own folders and
// never by what a record says, and deletes only names that a run makes. If the storage
// refuses a file, the tally names it, and the record stays for another try.
func (r *Run) Purge(ctx context.Context, purged *Tally) error {
	if r.unrecorded {
		return nil
	}
	if r.isCopy(ctx) {
		r.roots = r.roots[:1] // the trash in the other roots is the original's
	}
	if !r.Purging {
		r.Purging = true
		// A full disk must not prevent the one thing that relieves it. The mark only
		// spares a restore the discovery that files are missing.
		if err := r.Save(ctx); !errors.Is(err, store.ErrNoSpace) {
			if err := r.noteRefusal(ctx, r.recordLocation(), err, purged); err != nil {
				return err
			}
		}
	}
	for _, bin := range r.bins() {
		held, err := r.held(ctx, bin)
		if err != nil {
			return err
		}
		var files []store.Removal
		for location, size := range held {
			files = append(files, store.Removal{Location: location, Size: size})
		}
		err = store.RemoveAll(ctx, r.trash.files, r.trash.parallelism, files, func(file store.Removal, err error) error {
			if err == nil {
				purged.add(1, file.Size)
			}
			return r.noteRefusal(ctx, file.Location, err, purged)
		})
		if err != nil {
			return err
		}
	}
	if len(purged.Refused) > 0 {
		return nil
	}
	return r.deleteRecord(ctx, purged)
}

func (r *Run) deleteRecord(ctx context.Context, purged *Tally) error {
	if err := r.deleteIn(ctx, r.folder(0), isRecordFile, purged); err != nil {
		return err
	}
	isMarker := func(name string) bool { return strings.HasPrefix(name, r.markerPrefix()) }
	if err := r.deleteIn(ctx, r.trashFolder(0), isMarker, purged); err != nil || len(purged.Refused) > 0 {
		return err
	}
	for _, root := range r.roots {
		if root >= 0 {
			for _, bin := range r.bins() {
				store.Prune(store.Join(r.folder(root), bin))
			}
			store.Prune(r.folder(root))
			store.Prune(r.trashFolder(root))
		}
	}
	defer store.Prune(r.trashFolder(0))
	return r.delete(ctx, r.recordLocation(), purged)
}

func (r *Run) delete(ctx context.Context, location string, purged *Tally) error {
	return r.noteRefusal(ctx, location, r.trash.files.Delete(ctx, location), purged)
}

// isCopy reports whether a run with several roots may still have its record where it was made.
func (r *Run) isCopy(ctx context.Context) bool {
	if len(r.roots) == 1 || r.trash.roots.Index(r.Roots[0]) == 0 {
		return false
	}
	_, err := r.trash.files.Stat(ctx, r.placement.record(r.Roots[0], r.ID))
	return !errors.Is(err, store.ErrNotFound)
}

func (r *Run) deleteIn(ctx context.Context, folder string, matches func(name string) bool, purged *Tally) error {
	entries, err := r.trash.files.List(ctx, folder)
	if err != nil {
		return err
	}
	var files []store.Removal
	for _, entry := range entries {
		if !entry.IsDir && matches(entry.Name) {
			files = append(files, store.Removal{Location: store.Join(folder, entry.Name)})
		}
	}
	return store.RemoveAll(ctx, r.trash.files, r.trash.parallelism, files, func(file store.Removal, err error) error {
		return r.noteRefusal(ctx, file.Location, err, purged)
	})
}
