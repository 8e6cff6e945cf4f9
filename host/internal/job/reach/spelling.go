package reach

import (
	"net/url"
	"path"
	"path/filepath"
	"strings"

	"maintd/host/internal/store"
)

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
