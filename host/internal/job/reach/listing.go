package reach

import (
	"context"
	"fmt"
	"iter"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

const maxDepth = 128

// ListOptions steer List.
type ListOptions struct {
	Before      time.Time // a file that was modified since is young
	Shared      bool      // also list roots that other tables may write to
	Parallelism int
}

// Listing is the files that could be orphans, before any reference is read.
type Listing struct {
	// Files counts them, and Young those among them that are spared for their age.
	Files, Young int
	// What was left alone: other tables' folders, shared roots, symbolic links.
	Foreign, Shared, Links []string

	folders []*listedFolder
}

type listedFolder struct {
	Place
	old []listedFile
}

type listedFile struct {
	name string
	size int64
}

// Old yields the files that are old enough, with their sizes, by folder and name.
func (l *Listing) Old() iter.Seq2[Place, int64] {
	return func(yield func(Place, int64) bool) {
		for _, folder := range l.folders {
			for _, file := range folder.old {
				if !yield(Place{folder.Root, path.Join(folder.Path, file.name)}, file.size) {
					return
				}
			}
		}
	}
}

type lister struct {
	files       store.Store
	orphanScope table.OrphanScope
	roots       *Roots
	options     ListOptions

	mu      sync.Mutex // also makes the calls to orphanScope one at a time
	listing Listing
	next    []Place
}

// List walks the roots, a level at a time. It follows no link, and fails if any
// listing does.
func List(ctx context.Context, files store.Store, orphanScope table.OrphanScope, roots *Roots, options ListOptions) (*Listing, error) {
	l := &lister{files: files, orphanScope: orphanScope, roots: roots, options: options}
	for i, root := range roots.All {
		if root.Shared && !options.Shared {
			l.listing.Shared = append(l.listing.Shared, root.Location)
		} else {
			l.next = append(l.next, Place{Root: i})
		}
	}
	for depth := 0; len(l.next) > 0; depth++ {
		if depth > maxDepth {
			return nil, fmt.Errorf("%s is more than %d folders deep; remove it by hand", roots.Location(l.next[0]), maxDepth)
		}
		level := l.next
		l.next = nil
		if err := parallel.Each(ctx, options.Parallelism, level, l.list); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(l.listing.folders, func(a, b *listedFolder) int { return strings.Compare(a.Path, b.Path) })
	slices.Sort(l.listing.Foreign)
	slices.Sort(l.listing.Links)
	return &l.listing, nil
}

func (l *lister) list(ctx context.Context, folder Place) error {
	var (
		old                   []listedFile
		young, folders, links []string
	)
	location := l.roots.Location(folder)
	err := l.files.ListEach(ctx, location, func(entry store.Entry) {
		switch {
		case entry.Name == TrashFolder:
		case entry.IsLink:
			links = append(links, entry.Name)
		case entry.IsDir:
			folders = append(folders, entry.Name)
		case entry.Modified.IsZero() || !entry.Modified.Before(l.options.Before):
			young = append(young, entry.Name)
		default:
			old = append(old, listedFile{entry.Name, entry.Size})
		}
	})
	if err != nil {
		return err
	}
	slices.SortFunc(old, func(a, b listedFile) int { return strings.Compare(a.name, b.name) })
	slices.Sort(folders)
	folders = slices.Compact(folders)
	children := slices.Grow(slices.Concat(young, folders, links), len(old))
	for _, file := range old {
		children = append(children, file.name)
	}
	slices.Sort(children)

	l.mu.Lock()
	defer l.mu.Unlock()
	root := l.roots.All[folder.Root]
	if l.orphanScope.IsForeignDir(root, folder.Path, children) {
		l.listing.Foreign = append(l.listing.Foreign, strings.TrimSuffix(location, "/"))
		return nil
	}
	stays := func(name string) bool { return !l.orphanScope.MayBeOrphan(root, path.Join(folder.Path, name)) }
	young = slices.DeleteFunc(young, stays)
	old = slices.DeleteFunc(old, func(file listedFile) bool { return stays(file.name) || !isPlain(file.name) })
	l.listing.Files, l.listing.Young = l.listing.Files+len(old)+len(young), l.listing.Young+len(young)
	if len(old) > 0 {
		l.listing.folders = append(l.listing.folders, &listedFolder{folder, old})
	}
	for _, name := range links {
		l.listing.Links = append(l.listing.Links, store.Join(location, name))
	}
	for _, name := range folders {
		// A root within another is listed by itself, or not at all.
		if isPlain(name) && l.roots.Index(store.Join(location, name)) < 0 {
			l.next = append(l.next, Place{folder.Root, path.Join(folder.Path, name)})
		}
	}
	return nil
}
