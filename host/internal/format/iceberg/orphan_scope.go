package iceberg

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/iceberg/catalog"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// folderProperties name the folders that a table writes to.
var folderProperties = []string{"write.data.path", "write.metadata.path", "write.object-storage.path", "write.folder-storage.path"}

// writtenFolders are those that the table's properties name.
func writtenFolders(t *meta.Table) (folders []string) {
	for _, key := range folderProperties {
		folders = append(folders, strings.TrimRight(t.Properties[key], "/"))
	}
	return distinctFolders(folders...)
}

// otherFormat recognises a table's folder by its children.
func otherFormat(children []string) string {
	switch {
	case slices.Contains(children, "_delta_log"):
		return "Delta Lake"
	case slices.Contains(children, ".hoodie"):
		return "Hudi"
	case slices.Contains(children, "schema"):
		return "Paimon"
	default:
		return ""
	}
}

// orphanScope is a table.OrphanScope.
type orphanScope struct {
	pointer catalog.Pointer
	roots   []table.Root
	// canonical holds each root's location as store.Canonical spells it, and so do the rest.
	canonical    map[string]string
	ownDirs      []string
	metadataDirs []string
	// hint is the version at which readers of a folder start to probe, or -1.
	hint int64
	// Another table's metadata lies in the table's folder, or in any that it writes to.
	sharesHome, sharesAny bool
}

func (h *handle) OrphanScope(ctx context.Context) (table.OrphanScope, error) {
	current, listed, err := h.loadDeletable(ctx)
	if err != nil {
		return nil, err
	}
	g := &orphanScope{pointer: h.pointer, canonical: map[string]string{}}
	if g.hint, err = catalog.Hint(ctx, h.store, store.Join(current.Location, "metadata")); err != nil {
		return nil, err
	}
	home := store.Canonical(current.Location)
	for _, dir := range h.metadataDirs(current) {
		g.metadataDirs = append(g.metadataDirs, store.Canonical(dir))
		other, err := h.otherTable(ctx, slices.DeleteFunc(slices.Clone(listed), func(f folderEntry) bool { return f.dir != dir }), current)
		if err != nil {
			return nil, err
		}
		g.sharesAny = g.sharesAny || other != ""
		if other != "" && store.IsWithin(store.Canonical(dir), home) {
			g.sharesHome = true
			h.log.Warn("another table has the same folder, so no file there counts as an orphan; if that table was dropped, delete its metadata files",
				"table", current.Location, "metadata", other)
		}
	}

	folders := append([]string{current.Location}, writtenFolders(current)...)
	g.ownDirs = append([]string{store.Join(home, "data"), store.Join(home, "metadata")}, g.metadataDirs...)
	for i, folder := range distinctFolders(folders...) {
		dir := store.Canonical(folder)
		if g.ownDirs = append(g.ownDirs, dir); i == 0 || !store.IsWithin(dir, home) {
			g.roots, g.canonical[folder] = append(g.roots, table.Root{Location: folder, Shared: i > 0 || g.sharesHome}), dir
		}
	}
	g.roots[0].TableID = current.UUID
	return g, nil
}

func (g *orphanScope) Roots() []table.Root { return g.roots }

func (g *orphanScope) Confirm(ctx context.Context) error {
	current, err := g.pointer.Load(ctx)
	if home := g.roots[0]; err == nil && home.TableID != "" && current.UUID != home.TableID {
		return fault.Conflictf("the name of the table in %s passed to another table during the clean-up; run the job again", home.Location)
	}
	return err
}

func (g *orphanScope) IsForeignDir(root table.Root, folder string, children []string) bool {
	dir := strings.TrimSuffix(store.Join(g.canonical[root.Location], folder), "/")
	if root.Shared && g.sharesAny || otherFormat(children) != "" {
		return true
	}
	holdsOurMetadata := slices.Contains(g.metadataDirs, dir)
	return slices.ContainsFunc(children, func(name string) bool {
		if name == "metadata" || name == "data" {
			return !slices.ContainsFunc(g.ownDirs, func(own string) bool { return store.IsWithin(own, store.Join(dir, name)) })
		}
		return !holdsOurMetadata && catalog.IsMetadata(name)
	})
}

// unfinishedName matches what maintd leaves on local disk if it dies while writing.
var unfinishedName = regexp.MustCompile(`^\.maintd-[0-9a-f]{16}-`)

func (g *orphanScope) MayBeOrphan(_ table.Root, file string) bool {
	folders, name := path.Split(file)
	for folder := range strings.SplitSeq(folders, "/") {
		// A partition field's name may start with an underscore.
		if isHidden(folder) && !strings.Contains(folder, "=") {
			return false
		}
	}
	switch {
	case isHidden(name):
		return unfinishedName.MatchString(name)
	case catalog.IsMetadata(name):
		return g.hint < 0 || catalog.FolderVersion(name) < g.hint
	case strings.HasSuffix(name, ".avro"):
		return !pendingName.MatchString(name)
	default:
		return name != catalog.HintName
	}
}

func isHidden(name string) bool { return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") }
