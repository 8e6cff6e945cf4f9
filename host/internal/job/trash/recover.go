package trash

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/store"
)

// PutBack copies wanted files out of the trash, and never over a file. It calls back,
// one at a time, for each that it brought.
func (r *Run) PutBack(ctx context.Context, want func(Item) bool, back func(Item)) error {
	var mu sync.Mutex
	_, err := r.eachPart(ctx, want, func(bin string, items []Item) error {
		held, err := r.held(ctx, bin)
		if err != nil {
			return err
		}
		items = slices.DeleteFunc(items, func(item Item) bool {
			_, isHeld := held[r.trashed(bin, item.Place)]
			return !isHeld
		})
		return parallel.Each(ctx, r.trash.parallelism, items, func(ctx context.Context, item Item) error {
			err := r.trash.files.CopyIfAbsent(ctx, r.trashed(bin, item.Place), item.Location)
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				back(item)
			} else if !errors.Is(err, store.ErrExists) {
				return err
			}
			return nil
		})
	})
	return err
}

// Inventory visits every file that the run set out to remove, and says if the trash has it.
func (r *Run) Inventory(ctx context.Context, visit func(item Item, isHeld bool)) error {
	_, err := r.eachPart(ctx, func(Item) bool { return true }, func(bin string, items []Item) error {
		held, err := r.held(ctx, bin)
		if err != nil {
			return err
		}
		for _, item := range items {
			_, isHeld := held[r.trashed(bin, item.Place)]
			visit(item, isHeld)
		}
		return nil
	})
	return err
}

// Lost returns the wanted files of the run that are not in their places, up to a
// limit, and counts those that it names outside the table's roots.
func (r *Run) Lost(ctx context.Context, want func(Item) bool, limit int) (lost []string, outside int, err error) {
	var mu sync.Mutex
	outside, err = r.eachPart(ctx, want, func(_ string, items []Item) error {
		return parallel.Each(ctx, r.trash.parallelism, items, func(ctx context.Context, item Item) error {
			_, err := r.trash.files.Stat(ctx, item.Location)
			if !errors.Is(err, store.ErrNotFound) {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			if len(lost) < limit {
				lost = append(lost, item.Location)
			}
			return nil
		})
	})
	return lost, outside, err
}

// PutBackDiscarded is PutBack for one file that the commit removed. It fails with
// store.ErrExists if the file is in place, and store.ErrNotFound if the run lacks it.
func (r *Run) PutBackDiscarded(ctx context.Context, location string) error {
	place, ok := r.trash.roots.Find(location)
	if !ok {
		return fmt.Errorf("run %s names %s, which is not within the table's folders", r.ID, location)
	}
	from := r.trashed(discardedBin, place)
	if store.IsLink(r.folder(place.Root)) || store.IsLink(store.Parent(from)) || store.IsLink(from) {
		return fmt.Errorf("%s leads through a link: %w", from, ErrDamaged)
	}
	return r.trash.files.CopyIfAbsent(ctx, from, r.trash.roots.Location(place))
}

// Held is where a trash has a file.
type Held struct {
	RunID    string
	Location string
}

// Findings are the result of Search.
type Findings struct {
	// Held has, for each file that was found, the newest run that holds it.
	Held map[string]Held
	// LaterRecords were written by a later maintd, whose files Search may not recognise.
	LaterRecords []string
}

// searchedFolder is a folder in which there may be a trash.
type searchedFolder struct {
	// wanted maps the names that files would have there to their locations.
	wanted map[string]string
	// optional is set above the table's folders, which scoped credentials do not reach.
	optional bool
}

// Search looks for files in every trash that could hold them. A file only ever goes to
// the trash of a folder above it, under the hash of its path from there. So the search
// needs no record, and it does not matter which table or run moved the file.
func (t *Trash) Search(ctx context.Context, locations []string) (Findings, error) {
	folders := t.foldersAbove(locations)
	findings := Findings{Held: map[string]Held{}}
	var mu sync.Mutex
	err := parallel.Each(ctx, t.parallelism, slices.Collect(maps.Keys(folders)), func(ctx context.Context, folder string) error {
		later, err := t.searchFolder(ctx, folder, func(name string, held Held) {
			mu.Lock()
			defer mu.Unlock()
			location, isWanted := folders[folder].wanted[name]
			if isWanted && held.RunID > findings.Held[location].RunID {
				findings.Held[location] = held
			}
		})
		if folders[folder].optional && errors.Is(err, store.ErrDenied) {
			return nil
		}
		mu.Lock()
		defer mu.Unlock()
		findings.LaterRecords = append(findings.LaterRecords, later...)
		return err
	})
	slices.Sort(findings.LaterRecords)
	return findings, err
}

func (t *Trash) foldersAbove(locations []string) map[string]*searchedFolder {
	folders := map[string]*searchedFolder{}
	for _, location := range locations {
		for _, spelling := range spellings(location) {
			for root := store.Parent(spelling); root != "" && !strings.HasSuffix(root, ":/"); root = store.Parent(root) {
				for _, placement := range placements {
					folder := placement.folder(root)
					if folders[folder] == nil {
						_, isInTable := t.roots.Find(store.Join(root, "any"))
						folders[folder] = &searchedFolder{wanted: map[string]string{}, optional: !isInTable}
					}
					folders[folder].wanted[hashedName(spelling[len(root)+1:])] = location
				}
			}
		}
	}
	return folders
}

// spellings returns a file's location, and on local disk also the one without links. The
// file's own folder may be gone, so the links are resolved in the nearest that is left.
func spellings(location string) []string {
	if !store.IsLocal(location) {
		return []string{location}
	}
	plain := store.LocalPath(location)
	for folder := path.Dir(plain); folder != "/" && folder != "."; folder = path.Dir(folder) {
		if resolved := store.Canonical(folder); resolved != folder {
			return []string{plain, path.Join(resolved, plain[len(folder):])}
		}
	}
	return []string{plain}
}

// searchFolder visits every file of every run in one trash, and returns the records of
// a later version.
func (t *Trash) searchFolder(ctx context.Context, folder string, visit func(name string, held Held)) (later []string, _ error) {
	children, err := t.files.List(ctx, folder)
	if err != nil {
		return nil, err
	}
	for _, child := range children {
		location := store.Join(folder, child.Name)
		if child.IsDir {
			if err := t.searchRun(ctx, strings.TrimPrefix(child.Name, "_"), location, visit); err != nil {
				return nil, err
			}
		} else if strings.HasSuffix(child.Name, "json") && child.Size <= maxRecordBytes {
			data, err := t.files.Read(ctx, location, maxRecordBytes)
			if err != nil && !errors.Is(err, store.ErrNotFound) {
				return nil, err
			}
			var record struct{ Version int }
			if json.Unmarshal(data, &record) == nil && record.Version > recordVersion {
				later = append(later, location)
			}
		}
	}
	return later, nil
}

func (t *Trash) searchRun(ctx context.Context, id, folder string, visit func(name string, held Held)) error {
	bins, err := t.files.List(ctx, folder)
	if err != nil {
		return err
	}
	for _, bin := range bins {
		if !bin.IsDir {
			continue
		}
		err := t.files.ListEach(ctx, store.Join(folder, bin.Name), func(file store.Entry) {
			visit(file.Name, Held{id, store.Join(folder, bin.Name, file.Name)})
		})
		if err != nil {
			return err
		}
	}
	return nil
}
