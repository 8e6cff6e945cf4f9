package trash

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/store"
)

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
