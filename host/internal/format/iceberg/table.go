package iceberg

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/iceberg/catalog"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// handle is a table.Table.
type handle struct {
	pointer catalog.Pointer
	store   store.Store
	log     *slog.Logger

	// authorized is the metadata that authorizeCommit last accepted.
	authorized atomic.Pointer[meta.Table]
	// noStrayHeads has the locations of the metadata files that were found to be none.
	noStrayHeads sync.Map
}

func newHandle(settings table.CatalogSettings, pointer catalog.Pointer) *handle {
	return &handle{pointer: pointer, store: catalog.StoreOf(settings, pointer), log: catalog.Logger(settings)}
}

func (*handle) Format() string       { return "iceberg" }
func (h *handle) Location() string   { return h.pointer.Location() }
func (h *handle) Store() store.Store { return h.store }

func (h *handle) Snapshots(ctx context.Context, branch string, since time.Time) ([]table.Snapshot, error) {
	current, err := h.pointer.Load(ctx)
	if err != nil {
		return nil, err
	}
	head, err := headOf(current, cmp.Or(branch, meta.MainBranch))
	if err != nil {
		return nil, err
	}
	var history []table.Snapshot
	for _, s := range slices.Backward(current.Ancestry(head)) {
		if described := describe(s); !described.Time.Before(since) {
			history = append(history, *described)
		}
	}
	return history, nil
}

// headOf returns nil for a main branch that has no snapshot yet.
func headOf(t *meta.Table, branch string) (*meta.Snapshot, error) {
	head := t.Head(branch)
	if head == nil && branch != meta.MainBranch {
		return nil, fault.Usagef("the table has no branch %q; it has %q", branch, slices.Sorted(maps.Keys(t.Refs)))
	}
	return head, nil
}

func describe(s *meta.Snapshot) *table.Snapshot {
	if s == nil {
		return nil
	}
	return &table.Snapshot{
		ID: s.ID, Kind: s.Summary["operation"], Time: time.UnixMilli(s.TimestampMs).UTC(),
		Files: total(s, "total-data-files"), Bytes: total(s, "total-files-size"),
	}
}

// total reads a figure of a snapshot's summary, or returns table.Unknown.
func total(s *meta.Snapshot, key string) int64 {
	n, err := strconv.ParseInt(s.Summary[key], 10, 64)
	if err != nil || n < 0 {
		return table.Unknown
	}
	return n
}
