package reach

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/parallel"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/store"
	"maintd/host/internal/store/cache"
	"maintd/host/internal/table"
)

// Reached is a file that a walk came to.
type Reached struct {
	table.Audited
	Need Need
}

// Gap is metadata that a walk could not follow. Cause is a *DamagedError, or store.ErrNotFound for a
// required file.
type Gap struct {
	table.Reference
	Cause error
	Roots []*Root
}

// Walk goes from some roots to the files that they need. Its callbacks are called
// one at a time.
type Walk struct {
	Table *meta.Table
	Roots []*Root
	Visit func(Reached) error
	// OnGap returns nil to go on.
	OnGap func(Gap) error
	// CertainOnly leaves out the data files of roots whose deletes are unknown.
	CertainOnly bool

	mu        sync.Mutex
	locator   *Locator
	manifests map[string]*listedManifest
}

// listedManifest is a manifest with its place in every list that has it.
type listedManifest struct {
	manifest.Meta
	uses []use // by root
}

// use is a manifest's place among a root's.
type use struct{ root, position int32 }

// A base list's positions count from 0.
const (
	deltaPosition     = 1 << 29
	changelogPosition = 1 << 30
)

func (u use) inChangelog() bool { return u.position >= changelogPosition }
func (u use) inDelta() bool     { return u.position >= deltaPosition && !u.inChangelog() }

func (w *Walk) needOf(u use) Need {
	switch r := w.Roots[u.root]; {
	case u.inChangelog():
		return r.changelog
	case u.inDelta():
		return r.delta
	default:
		return r.base
	}
}

func (w *Walk) Run(ctx context.Context) error {
	w.locator, w.manifests = NewLocator(w.Table), map[string]*listedManifest{}
	for _, step := range []func(context.Context) error{w.visitRoots, w.readLists, w.readManifests, w.readIndexes} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (w *Walk) emit(ref table.Reference, n Need) error {
	return w.emitRows(table.Audited{Reference: ref, Rows: table.Unknown}, n)
}

func (w *Walk) emitRows(file table.Audited, n Need) error {
	if n == unneeded {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.Visit(Reached{file, n})
}

// needOfAll is the most that some uses need of a metadata file. The file is left out if an excluding
// root has it.
func (w *Walk) needOfAll(uses []use) (n Need, spared bool) {
	for _, u := range uses {
		n, spared = max(n, w.needOf(u)), spared || w.Roots[u.root].Excludes
	}
	return n, spared
}

// handleRead deals with the outcome of reading a metadata file, and visits it if it is sound.
func (w *Walk) handleRead(ref table.Reference, uses []use, err error) error {
	n, spared := w.needOfAll(uses)
	if err == nil && !spared {
		return w.emit(ref, n)
	}
	if failure, ok := errors.AsType[callbackError](err); ok {
		return failure.error
	}
	missing := errors.Is(err, store.ErrNotFound)
	if _, damaged := errors.AsType[*meta.DamagedError](err); !missing && !damaged {
		return err
	}
	if missing && n != Required {
		return nil
	}
	g := Gap{Reference: ref, Cause: err}
	for _, u := range uses {
		g.Roots = append(g.Roots, w.Roots[u.root])
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.OnGap(g)
}

func (w *Walk) markDeletesUnknown(uses []use) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, u := range uses {
		if !u.inChangelog() {
			w.Roots[u.root].deletesUnknown = true
		}
	}
}

// asDamage classifies the failure to decode a file that was read.
func asDamage(ctx context.Context, location string, err error) error {
	if err == nil {
		return nil
	}
	cache.Reject(ctx, location)
	if fault.ClassOf(err) == fault.Unsupported {
		return fmt.Errorf("reading %s: %w", location, err)
	}
	return &meta.DamagedError{Location: location, Cause: err}
}

// decodeMetadata reads a file of the manifest folder.
func (w *Walk) decodeMetadata(ctx context.Context, name string, decode func([]byte) error) error {
	location := w.Table.ManifestLocation(name)
	if !meta.IsPlainName(name) {
		return &meta.DamagedError{Location: w.Table.Location(), Cause: fmt.Errorf("%q is not the name of a manifest", name)}
	}
	data, err := cache.Read(ctx, w.Table.Store(), location, manifest.MaxFileBytes)
	if err != nil {
		return err
	}
	return asDamage(ctx, location, decode(data))
}

// visitRoots visits the roots' own files, and those that name no others.
func (w *Walk) visitRoots(context.Context) error {
	statistics, schemas := map[string][]use{}, map[string]bool{}
	for i, r := range w.Roots {
		if err := meta.RefuseHiddenReferences(r.Snapshot); err != nil {
			return err
		}
		if r.isReadInFull() && meta.IsPlainName(r.Statistics) {
			statistics[r.Statistics] = append(statistics[r.Statistics], use{root: int32(i)})
		}
		if r.Excludes || r.Location == "" {
			continue
		}
		if err := w.emit(unsized(r.Location, r.kind), wanted); err != nil {
			return err
		}
		if !r.Branch.InTransition {
			schemas[r.Branch.SchemaLocation(r.SchemaID)] = true
		}
	}
	for location := range schemas {
		if err := w.emit(unsized(location, meta.FileSchemaVersion), Required); err != nil {
			return err
		}
	}
	for name, uses := range statistics {
		if err := w.handleRead(unsized(w.Table.StatisticsLocation(name), meta.FileStatistics), uses, nil); err != nil {
			return err
		}
	}
	return nil
}

func (w *Walk) readLists(ctx context.Context) error {
	uses, sizes := map[string][]use{}, map[string]int64{}
	for i, r := range w.Roots {
		add := func(name string, size *int64, position int32) {
			if u := (use{int32(i), position}); name != "" && w.needOf(u) != unneeded {
				uses[name], sizes[name] = append(uses[name], u), meta.OrUnknown(size)
			}
		}
		add(r.BaseManifestList, r.BaseManifestListSize, 0)
		add(r.DeltaManifestList, r.DeltaManifestListSize, deltaPosition)
		add(r.ChangelogList, r.ChangelogListSize, changelogPosition)
	}
	names := slices.Sorted(maps.Keys(uses))
	return parallel.Each(ctx, meta.ParallelReads, names, func(ctx context.Context, name string) error {
		size := sizes[name]
		err := w.decodeMetadata(ctx, name, func(data []byte) error {
			if size != table.Unknown && size != int64(len(data)) {
				return &SizeError{int64(len(data)), size}
			}
			list, err := manifest.ReadList(data)
			if err == nil {
				w.noteList(list, uses[name])
			}
			return err
		})
		if err != nil {
			w.markDeletesUnknown(uses[name])
		}
		return w.handleRead(table.Reference{Location: w.Table.ManifestLocation(name), Kind: meta.FileList, Size: size}, uses[name], err)
	})
}

// SizeError is a file whose size is not the recorded one. Only that shows a cut between
// two Avro blocks, after which the file still decodes.
type SizeError struct{ found, recorded int64 }

func (e *SizeError) Error() string {
	return fmt.Sprintf("it has %d bytes, but %d are recorded", e.found, e.recorded)
}

func (w *Walk) noteList(list []manifest.Meta, listUses []use) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for position, meta := range list {
		m := w.manifests[meta.Name]
		if m == nil {
			m = &listedManifest{Meta: meta}
			w.manifests[meta.Name] = m
		}
		m.ExtraFiles = cmp.Or(m.ExtraFiles, meta.ExtraFiles) // an older writer's list drops them
		for _, u := range listUses {
			m.uses = append(m.uses, use{u.root, u.position + int32(position)})
		}
	}
}

// readIndexes visits each index file once, though every index manifest repeats most.
func (w *Walk) readIndexes(ctx context.Context) error {
	uses := map[string][]use{}
	for i, r := range w.Roots {
		if r.IndexManifest != "" && r.isReadInFull() {
			uses[r.IndexManifest] = append(uses[r.IndexManifest], use{root: int32(i)})
		}
	}
	var spared, others []string
	for name := range uses {
		if _, isSpared := w.needOfAll(uses[name]); isSpared {
			spared = append(spared, name)
		} else {
			others = append(others, name)
		}
	}
	seen := map[xxh3.Uint128]bool{}
	for _, names := range [][]string{spared, others} {
		err := parallel.Each(ctx, meta.ParallelReads, names, func(ctx context.Context, name string) error {
			return w.readIndex(ctx, name, uses[name], seen)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *Walk) readIndex(ctx context.Context, name string, uses []use, seen map[xxh3.Uint128]bool) error {
	var entries []manifest.IndexEntry
	err := w.decodeMetadata(ctx, name, func(data []byte) (err error) {
		entries, err = manifest.ReadIndex(data)
		if i := slices.IndexFunc(entries, func(e manifest.IndexEntry) bool { return !meta.IsPlainName(e.Name) }); err == nil && i >= 0 {
			return fmt.Errorf("%q is not the name of an index file", entries[i].Name)
		}
		return err
	})
	ref := unsized(w.Table.ManifestLocation(name), meta.FileIndexManifest)
	if failure := w.handleRead(ref, uses, err); failure != nil || err != nil {
		return failure
	}
	_, spared := w.needOfAll(uses)
	for i := range entries {
		place, err := w.locator.LocateIndex(ctx, w.Roots[uses[0].root], &entries[i])
		if err != nil {
			return err
		}
		key := xxh3.HashString128(place.Location)
		w.mu.Lock()
		isNew := !seen[key]
		seen[key] = true
		w.mu.Unlock()
		if isNew && !spared {
			file := table.Audited{Reference: table.Reference{Kind: meta.FileIndex, Size: entries[i].Size}, Rows: table.Unknown}
			if err := w.emitAt(place, file, Required); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *Walk) emitAt(place FilePlace, file table.Audited, n Need) error {
	file.Location = place.usual
	if place.usual != "" {
		if err := w.emitRows(file, min(n, wanted)); err != nil {
			return err
		}
	}
	file.Location = place.Location
	return w.emitRows(file, n)
}

func unsized(location string, kind table.FileKind) table.Reference {
	return table.Reference{Location: location, Kind: kind, Size: table.Unknown}
}
