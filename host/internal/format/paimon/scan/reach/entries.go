package reach

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// rereadBytes is room for the manifests that both add and delete, which are decoded twice.
const rereadBytes = 32 << 20

// deleters is a chain of the manifests that delete an entry. Equal chains are one
// value, so that what follows from one is worked out once.
type deleters struct {
	manifest *listedManifest
	rest     *deleters
}

// entryWalk finds the entries that are live in some root without folding each
// root's manifests: an ADD is live in the roots that have its manifest and none of
// its deleters. It remembers deleted entries only.
type entryWalk struct {
	*Walk
	cache   *meta.ManifestCache
	deleted map[manifest.Identity]*deleters
	chains  map[deleters]*deleters
}

func (w *Walk) readManifests(ctx context.Context) error {
	e := &entryWalk{
		Walk: w, cache: meta.NewManifestCache(w.Table, rereadBytes),
		deleted: map[manifest.Identity]*deleters{}, chains: map[deleters]*deleters{},
	}
	all := slices.SortedFunc(maps.Values(w.manifests), func(a, b *listedManifest) int { return cmp.Compare(a.Name, b.Name) })
	for _, m := range all {
		slices.SortFunc(m.uses, func(a, b use) int { return cmp.Or(cmp.Compare(a.root, b.root), cmp.Compare(a.position, b.position)) })
	}
	failures := make([]error, len(all))
	err := parallel.Range(ctx, meta.ParallelReads, len(all), func(ctx context.Context, i int) error {
		if m := all[i]; m.Deleted > 0 && w.isRead(m) {
			failures[i] = e.readDeletes(ctx, m)
			if failures[i] != nil {
				w.markDeletesUnknown(m.uses)
				return w.handleRead(w.manifestReference(m), m.uses, failures[i])
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return parallel.Range(ctx, meta.ParallelReads, len(all), func(ctx context.Context, i int) (err error) {
		m := all[i]
		if err := w.visitSidecars(m); err != nil || failures[i] != nil {
			return err
		}
		// Only a read checks the list's counts, so one that claims no entries is not believed.
		if (m.Added > 0 || m.Deleted <= 0) && w.isRead(m) &&
			slices.ContainsFunc(m.uses, func(u use) bool { return !w.Roots[u.root].Excludes }) {
			err = e.readAdds(ctx, m)
		}
		return w.handleRead(w.manifestReference(m), m.uses, err)
	})
}

// isRead is false for a manifest that is only in the base lists of changelogs.
func (w *Walk) isRead(m *listedManifest) bool {
	return slices.ContainsFunc(m.uses, func(u use) bool { return u.position >= deltaPosition || w.Roots[u.root].isReadInFull() })
}

func (w *Walk) manifestReference(m *listedManifest) table.Reference {
	return table.Reference{Location: w.Table.ManifestLocation(m.Name), Kind: meta.FileManifest, Size: m.Size}
}

func (w *Walk) visitSidecars(m *listedManifest) error {
	if _, spared := w.needOfAll(m.uses); spared || m.ExtraFiles == nil {
		return nil
	}
	for _, name := range *m.ExtraFiles {
		if !meta.IsPlainName(name) {
			continue
		}
		if err := w.emit(unsized(w.Table.ManifestLocation(name), meta.FileSidecar), wanted); err != nil {
			return err
		}
	}
	return nil
}

// callbackError marks a failure of the visitor or the storage, so that it is not mistaken for
// damaged metadata.
type callbackError struct{ error }

func (e callbackError) Unwrap() error { return e.error }

// each decodes the entries of one kind.
func (e *entryWalk) each(ctx context.Context, m *listedManifest, kind int32, do func(*manifest.Entry) error) error {
	decode := func(data []byte) error {
		if int64(len(data)) != m.Size {
			return &SizeError{int64(len(data)), m.Size}
		}
		return manifest.ReadEntries(data, m.Meta, func(entry *manifest.Entry) error {
			if entry.Kind != kind {
				return nil
			}
			if file := &entry.File; !meta.IsPlainName(file.Name) ||
				slices.ContainsFunc(file.ExtraFiles, func(name string) bool { return !meta.IsPlainName(name) }) {
				return fmt.Errorf("the entry for %q names a file outside its folder", file.Name)
			}
			if err := do(entry); err != nil {
				return callbackError{err}
			}
			return nil
		})
	}
	if m.Added == 0 || m.Deleted == 0 || !meta.IsPlainName(m.Name) {
		return e.decodeMetadata(ctx, m.Name, decode)
	}
	data, err := e.cache.Fetch(ctx, m.Meta)
	if err != nil {
		return err
	}
	return asDamage(ctx, e.Table.ManifestLocation(m.Name), decode(data))
}

func (e *entryWalk) readDeletes(ctx context.Context, m *listedManifest) error {
	retracted := slices.ContainsFunc(m.uses, func(u use) bool {
		return u.inDelta() && e.Roots[u.root].keepsOverwritten && !e.Roots[u.root].Excludes
	})
	return e.each(ctx, m, manifest.Delete, func(entry *manifest.Entry) error {
		e.noteDelete(entry.Identity(), m)
		if retracted && isFromWriter(entry) {
			return e.visitEntry(ctx, m, entry, wanted)
		}
		return nil
	})
}

func (e *entryWalk) noteDelete(identity manifest.Identity, m *listedManifest) {
	e.mu.Lock()
	defer e.mu.Unlock()
	chain := deleters{m, e.deleted[identity]}
	if e.chains[chain] == nil {
		e.chains[chain] = new(chain)
	}
	e.deleted[identity] = e.chains[chain]
}

// isFromWriter tells the files that Java keeps for a long-lived changelog.
func isFromWriter(entry *manifest.Entry) bool {
	return entry.File.Source == nil || *entry.File.Source == manifest.SourceAppend
}

func (e *entryWalk) readAdds(ctx context.Context, m *listedManifest) error {
	type question struct {
		*deleters
		fromWriter bool
	}
	answers := map[question]Need{}
	return e.each(ctx, m, manifest.Add, func(entry *manifest.Entry) error {
		q := question{fromWriter: isFromWriter(entry)}
		if len(e.deleted) > 0 {
			q.deleters = e.deleted[entry.Identity()]
		}
		n, answered := answers[q]
		if !answered {
			n = e.needOfAdd(m, q.deleters, q.fromWriter)
			answers[q] = n
		}
		if n == unneeded {
			return nil
		}
		return e.visitEntry(ctx, m, entry, n)
	})
}

// needOfAdd is the most that any root needs of a file that a manifest adds.
func (e *entryWalk) needOfAdd(m *listedManifest, chain *deleters, fromWriter bool) (most Need) {
	for _, u := range m.uses {
		r, n := e.Roots[u.root], e.needOf(u)
		switch {
		case u.inChangelog():
		case r.isReadInFull():
			n = chain.needAfter(u)
		case !u.inDelta() || r.CommitKind == meta.KindCompact:
			n = unneeded
		case !fromWriter:
			n = wanted
		}
		if r.deletesUnknown && (r.Excludes || e.CertainOnly) {
			continue
		}
		if !r.Excludes {
			most = max(most, n)
		} else if n == Required {
			return unneeded
		}
	}
	return most
}

// needAfter says how much one root needs an added file, given the chain's deletes. An earlier DELETE
// hides it from scans, but a merge of manifests folds in order and would bring it back.
func (d *deleters) needAfter(add use) Need {
	n := Required
	for ; d != nil; d = d.rest {
		uses := d.manifest.uses
		i, _ := slices.BinarySearchFunc(uses, add.root, func(u use, root int32) int { return cmp.Compare(u.root, root) })
		for ; i < len(uses) && uses[i].root == add.root && !uses[i].inChangelog(); i++ {
			if uses[i].position > add.position {
				return unneeded
			}
			n = wanted
		}
	}
	return n
}

func (e *entryWalk) visitEntry(ctx context.Context, m *listedManifest, entry *manifest.Entry, n Need) error {
	first, data := m.uses[0], &entry.File
	place, part, err := e.locator.locateContent(ctx, e.Roots[first.root].Branch, entry)
	if err != nil {
		return err
	}
	file := table.Audited{
		Reference: table.Reference{Kind: meta.FileData, Size: data.Size}, Parquet: strings.HasSuffix(data.Name, ".parquet"),
		Rows: data.Rows,
	}
	if part != nil {
		file.Part, file.Size, file.Parquet = part, table.Unknown, strings.HasSuffix(data.Name, ".cc-parquet")
	}
	if first.inChangelog() {
		file.Kind = meta.FileChangelog
	}
	if err := e.emitAt(place, file, n); err != nil {
		return err
	}
	for _, name := range data.ExtraFiles {
		if err := e.emit(unsized(store.Join(store.Parent(place.Location), name), meta.FileExtra), n); err != nil {
			return err
		}
	}
	return nil
}
