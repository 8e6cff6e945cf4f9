package reach

import (
	"net/url"
	"path"
	"path/filepath"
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

// maxFolders bounds a cache that a layout with a folder for each file would fill.
const maxFolders = 1 << 16

// folders remembers where local folders lead.
type folders map[string]string

// canonical is equal only for spellings that are certainly of one file. On an object
// store, a doubled slash or an escape makes another key.
func (f folders) canonical(location string) string {
	if !store.IsLocal(location) {
		return store.Canonical(location)
	}
	local := store.LocalPath(location)
	return path.Join(f.resolve(path.Dir(local)), path.Base(local))
}

// resolve follows the links in as much of a path as exists.
func (f folders) resolve(dir string) string {
	if dir == "/" || dir == "." {
		return dir
	}
	resolved, ok := f[dir]
	if !ok {
		var err error
		if resolved, err = filepath.EvalSymlinks(dir); err != nil {
			resolved = path.Join(f.resolve(path.Dir(dir)), path.Base(dir))
		}
		if len(f) == maxFolders {
			clear(f)
		}
		f[strings.Clone(dir)] = resolved
	}
	return resolved
}

// plainName is a file's name without what engines and file systems disagree on:
// escapes, however often applied, and case.
func plainName(location string) string {
	name := path.Base(location)
	for strings.Contains(name, "%") {
		plain := unescape(name)
		if plain == name {
			break
		}
		name = path.Base(plain)
	}
	return strings.ToLower(strings.ReplaceAll(name, "+", " "))
}

// unescape leaves a percent sign that starts no escape, where net/url would give up.
func unescape(name string) string {
	var plain strings.Builder
	for i := 0; i < len(name); i++ {
		if name[i] == '%' && i+3 <= len(name) {
			if decoded, err := url.PathUnescape(name[i : i+3]); err == nil {
				plain.WriteString(decoded)
				i += 2
				continue
			}
		}
		plain.WriteByte(name[i])
	}
	return plain.String()
}
