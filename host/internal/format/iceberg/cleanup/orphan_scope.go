package cleanup

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/format/iceberg/scan"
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
	return meta.DistinctFolders(folders...)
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
	source *meta.Source
	roots  []table.Root
	// canonical holds each root's location as store.Canonical spells it. The folders below are spelled so
	// too.
	canonical    map[string]string
	ownDirs      []string
	metadataDirs []string
	// hint is the version at which readers of a folder start to probe, or -1.
	hint int64
	// Another table's metadata lies in the table's folder, or in any that it writes to.
	sharesHome, sharesAny bool
}

// OrphanScope implements table.Cleanable.
func (cl *Cleaner) OrphanScope(ctx context.Context) (table.OrphanScope, error) {
	current, listed, err := cl.loadDeletable(ctx)
	if err != nil {
		return nil, err
	}
	s := &orphanScope{source: cl.source, canonical: map[string]string{}}
	if s.hint, err = meta.Hint(ctx, cl.source.Store(), store.Join(current.Location, "metadata")); err != nil {
		return nil, err
	}
	home := store.Canonical(current.Location)
	for _, dir := range cl.source.MetadataDirs(current) {
		s.metadataDirs = append(s.metadataDirs, store.Canonical(dir))
		other, err := cl.otherTable(ctx, slices.DeleteFunc(slices.Clone(listed), func(f folderEntry) bool { return f.dir != dir }), current)
		if err != nil {
			return nil, err
		}
		s.sharesAny = s.sharesAny || other != ""
		if other != "" && store.IsWithin(store.Canonical(dir), home) {
			s.sharesHome = true
			cl.source.Log.Warn("another table has the same folder, so no file there counts as an orphan; if that table was dropped, delete its metadata files",
				"table", current.Location, "metadata", other)
		}
	}

	folders := append([]string{current.Location}, writtenFolders(current)...)
	s.ownDirs = append([]string{store.Join(home, "data"), store.Join(home, "metadata")}, s.metadataDirs...)
	for i, folder := range meta.DistinctFolders(folders...) {
		dir := store.Canonical(folder)
		s.ownDirs = append(s.ownDirs, dir)
		if i == 0 || !store.IsWithin(dir, home) {
			s.roots = append(s.roots, table.Root{Location: folder, Shared: i > 0 || s.sharesHome})
			s.canonical[folder] = dir
		}
	}
	s.roots[0].TableID = current.UUID
	return s, nil
}

func (s *orphanScope) Roots() []table.Root { return s.roots }

func (s *orphanScope) Confirm(ctx context.Context) error {
	current, err := s.source.Load(ctx)
	if home := s.roots[0]; err == nil && home.TableID != "" && current.UUID != home.TableID {
		return fault.Conflictf("the name of the table in %s passed to another table during the clean-up; run the job again", home.Location)
	}
	return err
}

func (s *orphanScope) IsForeignDir(root table.Root, folder string, children []string) bool {
	dir := strings.TrimSuffix(store.Join(s.canonical[root.Location], folder), "/")
	if root.Shared && s.sharesAny || otherFormat(children) != "" {
		return true
	}
	holdsOurMetadata := slices.Contains(s.metadataDirs, dir)
	return slices.ContainsFunc(children, func(name string) bool {
		if name == "metadata" || name == "data" {
			return !slices.ContainsFunc(s.ownDirs, func(own string) bool { return store.IsWithin(own, store.Join(dir, name)) })
		}
		return !holdsOurMetadata && meta.IsMetadata(name)
	})
}

// unfinishedName matches what maintd leaves on local disk if it dies while writing.
var unfinishedName = regexp.MustCompile(`^\.maintd-[0-9a-f]{16}-`)

func (s *orphanScope) MayBeOrphan(_ table.Root, file string) bool {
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
	case meta.IsMetadata(name):
		return s.hint < 0 || meta.FolderVersion(name) < s.hint
	case strings.HasSuffix(name, ".avro"):
		return !scan.FlinkPendingName.MatchString(name)
	default:
		return name != meta.HintName
	}
}

func isHidden(name string) bool { return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") }
