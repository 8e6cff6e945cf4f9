package meta

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// Catalog says which of a table's metadata files is current.
type Catalog interface {
	// Location is the table's folder.
	Location() string
	// Load reads the current metadata.
	Load(ctx context.Context) (*Table, error)
	// MetadataDir is where new manifests go.
	MetadataDir(current *Table) string
}

// Source is where a table's metadata and files are read from.
type Source struct {
	Catalog
	Log   *slog.Logger
	store store.Store
}

// NewSource returns the source of a table whose files are in st.
func NewSource(catalog Catalog, st store.Store, log *slog.Logger) *Source {
	return &Source{Catalog: catalog, Log: log, store: st}
}

// Format implements table.Handle.
func (*Source) Format() string { return "iceberg" }

// Store implements table.Handle.
func (src *Source) Store() store.Store { return src.store }

// MetadataDirs are where the table's metadata and Flink's pending manifests may lie.
func (src *Source) MetadataDirs(t *Table) []string {
	return DistinctFolders(store.Join(t.Location, "metadata"), src.MetadataDir(t), store.Parent(t.File), t.Properties["flink.manifests.location"])
}

// DistinctFolders leaves out "", and further spellings of the same folder.
func DistinctFolders(folders ...string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(folders, func(folder string) bool {
		if folder == "" {
			return true
		}
		key := store.Canonical(folder)
		known := seen[key]
		seen[key] = true
		return known
	})
}

// Snapshots returns a branch's history since the given time, oldest first.
func (src *Source) Snapshots(ctx context.Context, branch string, since time.Time) ([]table.Snapshot, error) {
	current, err := src.Load(ctx)
	if err != nil {
		return nil, err
	}
	head, err := current.BranchHead(branch)
	if err != nil {
		return nil, err
	}
	var history []table.Snapshot
	for _, s := range slices.Backward(current.Ancestry(head)) {
		if described := s.Describe(); !described.Time.Before(since) {
			history = append(history, *described)
		}
	}
	return history, nil
}
