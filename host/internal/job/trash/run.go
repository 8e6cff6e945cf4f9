package trash

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/job/reach"
	"maintd/host/internal/store"
)

const discardedBin = "discarded"

// Run is one clean-up, under way or past.
type Run struct {
	Record
	trash     *Trash
	placement Placement
	roots     []int    // for each of Record.Roots, which of the table's it is now, or -1
	parts     [][]byte // only in the process that began the run
	// unrecorded is set if the storage denies a run without a trash its record.
	unrecorded bool
}

// Tally counts files. It is safe for concurrent use until it is read.
type Tally struct {
	mu    sync.Mutex
	Files int
	Bytes int64
	// Refused are the first 1,000 files that the storage would not let go.
	Refused []Refusal
}

func (t *Tally) add(files int, bytes int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.Files, t.Bytes = t.Files+files, t.Bytes+bytes
}

func (r *Run) findRoots() {
	r.roots = []int{0}
	for _, location := range r.Roots[1:] {
		r.roots = append(r.roots, r.trash.roots.Index(location))
	}
}

// IsOf reports whether the run was made on this table, and not on one that it was
// copied from or shares its folder with.
func (r *Run) IsOf(name string) bool {
	roots := r.trash.roots
	return roots.Index(r.Roots[0]) == 0 && r.TableID == roots.All[0].TableID && (r.Table == name || !roots.All[0].Shared)
}

// IsNeighbours reports whether the run is that of another table which is still in the
// folder. Only that table can tell which of the files it needs.
func (r *Run) IsNeighbours() bool {
	home := r.trash.roots.All[0]
	return home.Shared && r.TableID != home.TableID
}

// MayHoldNeededFiles reports whether a purge must first look at what the table refers to.
func (r *Run) MayHoldNeededFiles() bool { return r.Parts > 0 && !r.NoTrash && !r.Purging }

// trashFolder is the run's trash in one root. Only the table's own folder offers a choice.
func (r *Run) trashFolder(root int) string {
	if root == 0 {
		return r.placement.folder(r.trash.home())
	}
	return InTable.folder(r.trash.roots.All[root].Location)
}

func (r *Run) folder(root int) string { return store.Join(r.trashFolder(root), "_"+r.ID) }

func (r *Run) recordLocation() string { return r.placement.record(r.trash.home(), r.ID) }

func (r *Run) undoLocation() string {
	return store.Join(r.folder(0), r.placement.fileName("undo.json"))
}

func (r *Run) partLocation(n int) string {
	return store.Join(r.folder(0), r.placement.fileName(strconv.Itoa(n)+".json.gz"))
}

// hashedName has nothing in it that an engine could take for a partition or a data file.
func hashedName(path string) string {
	sum := sha256.Sum256([]byte(path))
	return hex.EncodeToString(sum[:16])
}

func (r *Run) trashed(bin string, place reach.Place) string {
	return store.Join(r.folder(place.Root), bin, hashedName(place.Path))
}

// Save writes the record.
func (r *Run) Save(ctx context.Context) error {
	data, err := json.MarshalIndent(r.Record, "", "  ")
	if err != nil {
		return err
	}
	return r.write(ctx, r.recordLocation(), data)
}

// Undo returns what Begin was given, or nil if the run ended before storing it.
func (r *Run) Undo(ctx context.Context) (json.RawMessage, error) {
	undo, err := r.trash.files.Read(ctx, r.undoLocation(), maxUndoBytes)
	if errors.Is(err, store.ErrNotFound) && r.Snapshots <= 0 {
		return nil, nil
	}
	return undo, err
}

// Item is a file of a run.
type Item struct {
	File
	Location string
}

// eachPart calls visit with the wanted files of each part that has any. It passes over
// files that are not in the table's roots as they are now, and counts them.
func (r *Run) eachPart(ctx context.Context, want func(Item) bool, visit func(bin string, items []Item) error) (outside int, _ error) {
	for n := range r.Parts {
		files, err := r.readPart(ctx, n)
		if err != nil {
			return outside, err
		}
		var items []Item
		for _, file := range files {
			if file.Root < 0 || file.Root >= len(r.roots) {
				return outside, fmt.Errorf("%s: %w", r.partLocation(n), ErrDamaged)
			}
			file.Root = r.roots[file.Root]
			if !r.trash.roots.Holds(file.Place) {
				outside++
			} else if item := (Item{file, r.trash.roots.Location(file.Place)}); want(item) {
				items = append(items, item)
			}
		}
		if len(items) > 0 {
			if err := visit(strconv.Itoa(n), items); err != nil {
				return outside, err
			}
		}
	}
	return outside, nil
}

func (r *Run) readPart(ctx context.Context, n int) ([]File, error) {
	if r.parts != nil {
		return decodePart(r.parts[n])
	}
	part, err := r.trash.files.Read(ctx, r.partLocation(n), maxPartBytes)
	if errors.Is(err, store.ErrNotFound) {
		// A run that died while writing its list has moved nothing.
		if held, err := r.held(ctx, strconv.Itoa(n)); err != nil || len(held) == 0 {
			return nil, err
		}
	} else if err != nil {
		return nil, err
	}
	files, err := decodePart(part)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.partLocation(n), ErrDamaged)
	}
	return files, nil
}

// held returns the sizes of the files in one of the run's bins, in all roots.
func (r *Run) held(ctx context.Context, bin string) (map[string]int64, error) {
	sizes := map[string]int64{}
	for _, root := range r.roots {
		if root < 0 {
			continue
		}
		folder := store.Join(r.folder(root), bin)
		if store.IsLink(r.folder(root)) || store.IsLink(folder) {
			return nil, fmt.Errorf("%s leads through a link: %w", folder, ErrDamaged)
		}
		err := r.trash.files.ListEach(ctx, folder, func(entry store.Entry) {
			if !entry.IsDir && !entry.IsLink && isHashedName(entry.Name) {
				sizes[store.Join(folder, entry.Name)] = entry.Size
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return sizes, nil
}

func (r *Run) bins() []string {
	bins := []string{discardedBin}
	for n := range r.Parts {
		bins = append(bins, strconv.Itoa(n))
	}
	return bins
}

// Sweep removes those of the run's files that want allows. want is called one file at
// a time, and advance with the size of each that has gone. A file that the storage
// refuses stays, and is named in the tally.
func (r *Run) Sweep(ctx context.Context, want func(Item) bool, removed *Tally, advance func(int64)) error {
	_, err := r.eachPart(ctx, want, func(bin string, items []Item) error {
		files := make([]store.Removal, len(items))
		for i, item := range items {
			files[i] = r.removal(bin, item.Place, item.Size)
		}
		return r.remove(ctx, files, removed, func(file store.Removal, err error) error {
			advance(file.Size)
			return r.noteRefusal(ctx, file.Location, err, removed)
		})
	})
	return err
}

// Discard removes a file on behalf of an expiry's commit. Their order matters, so a
// refusal is an error.
func (r *Run) Discard(ctx context.Context, location string, removed *Tally) error {
	place, ok := r.trash.roots.Find(location)
	if !ok {
		return fmt.Errorf("%s is not within the table's folders, so it cannot be removed", location)
	}
	entry, err := r.trash.files.Stat(ctx, location)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	files := []store.Removal{r.removal(discardedBin, place, entry.Size)}
	return r.remove(ctx, files, removed, func(_ store.Removal, err error) error { return err })
}

func (r *Run) removal(bin string, place reach.Place, size int64) store.Removal {
	file := store.Removal{Location: r.trash.roots.Location(place), Size: size}
	if !r.NoTrash {
		file.To = r.trashed(bin, place)
	}
	return file
}

// remove counts the files that go, and tells done how each fared. One that is already gone is no error.
func (r *Run) remove(ctx context.Context, files []store.Removal, removed *Tally, done func(store.Removal, error) error) error {
	count := func(file store.Removal, err error) error {
		if err == nil {
			removed.add(1, file.Size)
		} else if errors.Is(err, store.ErrNotFound) {
			err = nil
		}
		return done(file, err)
	}
	// A delete does not tell whether the file was there, and an interrupted run has taken some.
	if r.NoTrash && r.parts == nil {
		var err error
		if files, err = r.present(ctx, files, count); err != nil {
			return err
		}
	}
	return store.RemoveAll(ctx, r.trash.files, r.trash.parallelism, files, count)
}

// present returns the files that exist, and hands the others to failed.
func (r *Run) present(ctx context.Context, files []store.Removal, failed func(store.Removal, error) error) ([]store.Removal, error) {
	var mu sync.Mutex
	var found []store.Removal
	err := parallel.Each(ctx, r.trash.parallelism, files, func(ctx context.Context, file store.Removal) error {
		if _, err := r.trash.files.Stat(ctx, file.Location); err != nil {
			return failed(file, err)
		}
		mu.Lock()
		defer mu.Unlock()
		found = append(found, file)
		return nil
	})
	return found, err
}
