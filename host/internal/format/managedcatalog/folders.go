package managedcatalog

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"maintd/host/internal/store"
)

const maxPathBytes = 2000

var (
	unplain    = regexp.MustCompile(`^[^A-Za-z0-9]|[^A-Za-z0-9_-]`)
	isAbsolute = regexp.MustCompile(`^(/|file:/|[A-Za-z][A-Za-z0-9]*://[^/])`).MatchString
)

// plain is a name as a hint to people who browse the warehouse: safe in any path or URL, and not hidden.
func plain(name string) string {
	name = unplain.ReplaceAllString(name, "-")
	return name[:min(len(name), 100)]
}

func (r *Registry) databaseFolder(database string) string {
	return store.Join(strings.TrimRight(r.settings.Warehouse, "/"), plain(database)+".db")
}

// newFolder holds the table's id, so that no rename, drop or spelling gives two tables one folder.
func (r *Registry) newFolder(e *entry) string {
	return store.Join(r.databaseFolder(e.database), plain(e.table)+"-"+e.id)
}

func checkLocation(location string) error {
	elements := strings.Split(location, "/")
	if !isAbsolute(strings.TrimRight(location, "/")) || len(location) > maxPathBytes || !isText(location) || slices.Contains(elements, "..") || slices.Contains(elements, ".") {
		return invalid("%.300q is not the absolute path or URL of a folder below the root, in at most %d bytes and without . or .. in it", location, maxPathBytes)
	}
	return nil
}

// folderKey is equal for the spellings of a folder, and a prefix of the keys of those within it.
func folderKey(location string) string {
	if !store.IsLocal(location) {
		return store.Canonical(location) + "/"
	}
	// Links are resolved in as much of the path as exists.
	known, rest := filepath.Clean(store.LocalPath(location)), ""
	for filepath.Dir(known) != known {
		if _, err := os.Stat(known); err == nil {
			break
		}
		known, rest = filepath.Dir(known), filepath.Join(filepath.Base(known), rest)
	}
	return strings.TrimSuffix(filepath.Join(store.Canonical(known), rest), "/") + "/"
}

// checkFolderIsFree keeps tables apart, or cleaning one would delete the other's files.
func (r *Registry) checkFolderIsFree(s session, location string) error {
	key, warehouse := folderKey(location), folderKey(r.settings.Warehouse)
	below, inside := strings.CutPrefix(key, warehouse)
	if strings.HasPrefix(warehouse, key) || inside && strings.Count(below, "/") == 1 && strings.HasSuffix(below, ".db/") {
		return invalid("%s holds the warehouse or a database; give the table a folder of its own", location)
	}
	other, found, err := s.text(`SELECT db || '.' || name FROM maintd_tables
		WHERE substr(CAST(? AS TEXT), 1, length(folder)) = folder OR substr(folder, 1, length(CAST(? AS TEXT))) = ? LIMIT 1`, key, key, key)
	if found {
		return invalid("%s overlaps the folder of table %q; give the table a folder of its own", location, other)
	}
	return err
}
