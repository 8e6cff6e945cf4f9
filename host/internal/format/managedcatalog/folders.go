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
	unsafeInFolderName = regexp.MustCompile(`^[^A-Za-z0-9]|[^A-Za-z0-9_-]`)
	isAbsolute         = regexp.MustCompile(`^(/|file:/|[A-Za-z][A-Za-z0-9]*://[^/])`).MatchString
)

// folderName turns a name into one that is safe in any path or URL, and not hidden. It only helps
// people who browse the warehouse.
func folderName(name string) string {
	name = unsafeInFolderName.ReplaceAllString(name, "-")
	return name[:min(len(name), 100)]
}

func (c *Catalog) databaseFolder(database string) string {
	return store.Join(strings.TrimRight(c.settings.Warehouse, "/"), folderName(database)+".db")
}

// newFolder holds the table's id, so that no rename, drop or spelling gives two tables one folder.
func (c *Catalog) newFolder(e *entry) string {
	return store.Join(c.databaseFolder(e.database), folderName(e.table)+"-"+e.id)
}

func checkLocation(location string) error {
	elements := strings.Split(location, "/")
	if !isAbsolute(strings.TrimRight(location, "/")) || len(location) > maxPathBytes || !isText(location) ||
		slices.Contains(elements, "..") || slices.Contains(elements, ".") {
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
func (c *Catalog) checkFolderIsFree(s session, location string) error {
	key, warehouse := folderKey(location), folderKey(c.settings.Warehouse)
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
