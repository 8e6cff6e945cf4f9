package iceberg

import (
	"context"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/table"
)

// walkBytes limits the manifests that a walk has in memory, as stored.
const walkBytes = 48 << 20

// The kinds of file that a table has.
const (
	kindMetadata            table.FileKind = "metadata"
	kindHint                table.FileKind = "version hint"
	kindList                table.FileKind = "manifest list"
	kindManifest            table.FileKind = "manifest"
	kindPending             table.FileKind = "pending manifest"
	kindData                table.FileKind = "data"
	kindPositionDeletes     table.FileKind = "position deletes"
	kindEqualityDeletes     table.FileKind = "equality deletes"
	kindVectors             table.FileKind = "deletion vectors"
	kindStatistics          table.FileKind = "statistics"
	kindPartitionStatistics table.FileKind = "partition statistics"
)

// walk goes from snapshots to their files, and reads each manifest once however many
// snapshots and calls share it. It calls its hooks, all optional, one at a time.
type walk struct {
	reader *manifest.Reader
	// onList and onManifest are called once the file has been read.
	onList     func(*meta.Snapshot, []*walked) error
	onEntry    func(*walked, manifest.Named) error
	onManifest func(*walked) error
	// onFailure judges a list or manifest that could not be read. The walk goes on
	// if it returns nil.
	onFailure func(ctx context.Context, owner *meta.Snapshot, location string, err error) error

	mutex sync.Mutex
	seen  map[string]*walked
}

// walked is a manifest that a walk has met.
type walked struct {
	*manifest.File
	owner *meta.Snapshot // the newest that lists it, and so the last to expire
}

func (h *handle) newWalk() *walk {
	return &walk{reader: &manifest.Reader{Store: h.store}, seen: map[string]*walked{}}
}

// visiting has the walk hand every file to a visitor.
func (w *walk) visiting(visit table.Visitor) *walk {
	w.onList = func(s *meta.Snapshot, _ []*walked) error {
		if s.ManifestList == "" {
			return nil
		}
		return visit(table.Reference{Location: s.ManifestList, Kind: kindList, Size: table.Unknown})
	}
	w.onEntry = func(_ *walked, n manifest.Named) error { return visit(referenceTo(n)) }
	w.onManifest = func(m *walked) error {
		return visit(table.Reference{Location: m.Location, Kind: kindManifest, Size: m.Length})
	}
	return w
}

func referenceTo(n manifest.Named) table.Reference {
	kind := kindData
	switch {
	case strings.EqualFold(n.Format, "puffin"):
		kind = kindVectors
	case n.Content == manifest.PositionDeletes:
		kind = kindPositionDeletes
	case n.Content == manifest.EqualityDeletes:
		kind = kindEqualityDeletes
	}
	return table.Reference{Location: n.Location, Kind: kind, Size: n.Size}
}

func (w *walk) snapshots(ctx context.Context, snapshots []*meta.Snapshot) error {
	fresh, err := w.lists(ctx, snapshots)
	if err != nil {
		return err
	}
	return w.manifests(ctx, fresh)
}

// lists reads manifest lists, and returns the manifests that the walk had not met.
func (w *walk) lists(ctx context.Context, snapshots []*meta.Snapshot) (fresh []*walked, err error) {
	err = inParallel(ctx, snapshots, func(ctx context.Context, s *meta.Snapshot) error {
		files, err := w.reader.Manifests(ctx, s)
		w.mutex.Lock()
		defer w.mutex.Unlock()
		if err != nil {
			return w.failed(ctx, s, s.ManifestList, err)
		}
		listed := make([]*walked, len(files))
		for i, f := range files {
			m := w.seen[f.Location]
			if m == nil {
				m = &walked{f, s}
				w.seen[f.Location], fresh = m, append(fresh, m)
			} else if s.TimestampMs > m.owner.TimestampMs {
				m.owner = s
			}
			listed[i] = m
		}
		if w.onList == nil {
			return nil
		}
		return w.onList(s, listed)
	})
	return fresh, err
}

func (w *walk) manifests(ctx context.Context, manifests []*walked) error {
	memory := semaphore.NewWeighted(walkBytes)
	return inParallel(ctx, manifests, func(ctx context.Context, m *walked) error {
		weight := min(max(m.Length, 0), walkBytes)
		if err := memory.Acquire(ctx, weight); err != nil {
			return err
		}
		defer memory.Release(weight)

		var hookErr error
		err := w.reader.EachNamed(ctx, m.File, func(n manifest.Named) error {
			w.mutex.Lock()
			defer w.mutex.Unlock()
			if hookErr = ctx.Err(); hookErr == nil && w.onEntry != nil {
				hookErr = w.onEntry(m, n)
			}
			return hookErr
		})
		w.mutex.Lock()
		defer w.mutex.Unlock()
		switch {
		case hookErr != nil:
			return hookErr
		case err != nil:
			return w.failed(ctx, m.owner, m.Location, err)
		case w.onManifest != nil:
			return w.onManifest(m)
		default:
			return nil
		}
	})
}

func (w *walk) failed(ctx context.Context, owner *meta.Snapshot, location string, err error) error {
	if w.onFailure == nil || ctx.Err() != nil {
		return err
	}
	return w.onFailure(ctx, owner, location, err)
}

// inParallel stops at the first error.
func inParallel[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(parallelReads)
	for _, item := range items {
		if running.Err() != nil {
			break
		}
		group.Go(func() error { return do(running, item) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// eachStatistics visits the statistics files of the snapshot ids that are wanted. One
// snapshot may have been given several.
func eachStatistics(t *meta.Table, wanted func(id int64) bool, visit table.Visitor) error {
	columns, partitions, err := t.StatisticsFiles()
	if err != nil {
		return err
	}
	for _, f := range columns {
		if err == nil && wanted(f.SnapshotID) {
			err = visit(table.Reference{Location: f.Path, Kind: kindStatistics, Size: f.Size})
		}
	}
	for _, f := range partitions {
		if err == nil && wanted(f.SnapshotID) {
			err = visit(table.Reference{Location: f.Path, Kind: kindPartitionStatistics, Size: f.Size})
		}
	}
	return err
}

func snapshotsWhere(t *meta.Table, wanted func(id int64) bool) []*meta.Snapshot {
	return slices.DeleteFunc(slices.Clone(t.Snapshots), func(s *meta.Snapshot) bool { return !wanted(s.ID) })
}
