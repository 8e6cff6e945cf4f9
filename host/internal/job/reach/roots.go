package reach

import (
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// TrashFolder is in each root. Its underscore hides it from the engines' own listings.
const TrashFolder = "_maintd-trash"

// Place is a file below one of a table's roots.
type Place struct {
	Root int    `json:"root,omitempty"`
	Path string `json:"path"`
}

// Roots are the only folders in which a clean-up may touch a file. The first is the
// table's own. They are safe for concurrent use.
type Roots struct {
	All       []table.Root
	canonical []string

	mu      sync.Mutex
	folders folders
}

// NewRoots drops later spellings of a root.
func NewRoots(roots []table.Root) *Roots {
	r := &Roots{folders: folders{}}
	for _, root := range roots {
		if i := r.Index(root.Location); i >= 0 {
			r.All[i].Shared = r.All[i].Shared || root.Shared
		} else {
			r.All, r.canonical = append(r.All, root), append(r.canonical, r.canonicalFolder(root.Location))
		}
	}
	return r
}

func (r *Roots) canonicalFolder(location string) string {
	if !store.IsLocal(location) {
		return store.Canonical(location)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.folders.resolve(store.LocalPath(location))
}

// Index returns the root that a folder is, or -1.
func (r *Roots) Index(location string) int {
	return slices.Index(r.canonical, r.canonicalFolder(location))
}

// Location spells a place for the store.
func (r *Roots) Location(p Place) string { return store.Join(r.All[p.Root].Location, p.Path) }

// Find returns a file's place in the innermost root. It has none if it lies outside
// them, be it through a link, or in the trash, or if its path is ambiguous.
func (r *Roots) Find(location string) (place Place, found bool) {
	r.mu.Lock()
	canonical := r.folders.canonical(location)
	r.mu.Unlock()
	for i, root := range r.canonical {
		if path, ok := strings.CutPrefix(canonical, root+"/"); ok && (!found || len(path) < len(place.Path)) {
			place, found = Place{i, path}, true
		}
	}
	return place, found && isPlain(place.Path)
}

// Holds reports whether a place, which may come from a damaged record, is one.
func (r *Roots) Holds(p Place) bool {
	if p.Root < 0 || p.Root >= len(r.All) || !isPlain(p.Path) {
		return false
	}
	_, found := r.Find(r.Location(p))
	return found
}

func isPlain(path string) bool {
	for element := range strings.SplitSeq(path, "/") {
		if element == "." || element == ".." || element == TrashFolder {
			return false
		}
	}
	return path != "" && !strings.HasSuffix(path, "/") && utf8.ValidString(path)
}
