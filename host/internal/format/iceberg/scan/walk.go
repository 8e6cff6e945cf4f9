package scan

import (
	"context"
	"regexp"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/table"
)

// walkBytes limits the manifests that a walk has in memory, as stored.
const walkBytes = 48 << 20

// The kinds of file that a table has.
const (
	KindMetadata            table.FileKind = "metadata"
	KindHint                table.FileKind = "version hint"
	KindList                table.FileKind = "manifest list"
	KindManifest            table.FileKind = "manifest"
	KindPending             table.FileKind = "pending manifest"
	KindData                table.FileKind = "data"
	KindPositionDeletes     table.FileKind = "position deletes"
	KindEqualityDeletes     table.FileKind = "equality deletes"
	KindVectors             table.FileKind = "deletion vectors"
	kindStatistics          table.FileKind = "statistics"
	kindPartitionStatistics table.FileKind = "partition statistics"
)

// Walk goes from snapshots to their files, and reads each manifest once however many
// snapshots and calls share it. It calls its hooks, all optional, one at a time.
type Walk struct {
	reader *manifest.Reader
	// OnList and OnManifest are called once the file has been read.
	OnList     func(*meta.Snapshot, []*WalkedManifest) error
	OnEntry    func(*WalkedManifest, manifest.Reference) error
	OnManifest func(*WalkedManifest) error
	// OnFailure is called for a list or manifest that could not be read. The walk goes on if it returns
	// nil.
	OnFailure func(ctx context.Context, owner *meta.Snapshot, location string, err error) error

	mutex sync.Mutex
	seen  map[string]*WalkedManifest
}

// WalkedManifest is a manifest that a walk has met.
type WalkedManifest struct {
	*manifest.File
	owner      *meta.Snapshot // the newest that lists it, and so the last to expire
	trueLength int64          // once it has been read; its list may have another
}

// NewWalk returns a walk without hooks.
func (sc *Scanner) NewWalk() *Walk {
	return &Walk{reader: &manifest.Reader{Store: sc.source.Store()}, seen: map[string]*WalkedManifest{}}
}

// WithVisitor has the walk hand every file to a visitor.
func (w *Walk) WithVisitor(visit table.Visitor) *Walk {
	w.OnList = func(s *meta.Snapshot, _ []*WalkedManifest) error {
		if s.ManifestList == "" {
			return nil
		}
		return visit(table.Reference{Location: s.ManifestList, Kind: KindList, Size: table.Unknown})
	}
	w.OnEntry = func(_ *WalkedManifest, n manifest.Reference) error { return visit(ReferenceTo(n)) }
	w.OnManifest = func(m *WalkedManifest) error {
		return visit(table.Reference{Location: m.Location, Kind: KindManifest, Size: m.trueLength})
	}
	return w
}

// ReferenceTo returns the format-neutral view of a manifest entry.
func ReferenceTo(n manifest.Reference) table.Reference {
	kind := KindData
	switch {
	case strings.EqualFold(n.Format, "puffin"):
		kind = KindVectors
	case n.Content == manifest.PositionDeletes:
		kind = KindPositionDeletes
	case n.Content == manifest.EqualityDeletes:
		kind = KindEqualityDeletes
	}
	return table.Reference{Location: n.Location, Kind: kind, Size: n.Size}
}

// Snapshots reads their manifest lists, and then the manifests that the walk had not met.
func (w *Walk) Snapshots(ctx context.Context, snapshots []*meta.Snapshot) error {
	fresh, err := w.Lists(ctx, snapshots)
	if err != nil {
		return err
	}
	return w.Manifests(ctx, fresh)
}

// Lists reads manifest lists, and returns the manifests that the walk had not met.
func (w *Walk) Lists(ctx context.Context, snapshots []*meta.Snapshot) (fresh []*WalkedManifest, err error) {
	err = parallel.Each(ctx, ParallelReads, snapshots, func(ctx context.Context, s *meta.Snapshot) error {
		files, err := w.reader.Manifests(ctx, s)
		w.mutex.Lock()
		defer w.mutex.Unlock()
		if err != nil {
			return w.failed(ctx, s, s.ManifestList, err)
		}
		listed := make([]*WalkedManifest, len(files))
		for i, f := range files {
			m := w.seen[f.Location]
			if m == nil {
				m = &WalkedManifest{File: f, owner: s}
				w.seen[f.Location] = m
				fresh = append(fresh, m)
			} else if s.TimestampMs > m.owner.TimestampMs {
				m.owner = s
			}
			listed[i] = m
		}
		if w.OnList == nil {
			return nil
		}
		return w.OnList(s, listed)
	})
	return fresh, err
}

// Manifests reads the entries of the given manifests.
func (w *Walk) Manifests(ctx context.Context, manifests []*WalkedManifest) error {
	memory := semaphore.NewWeighted(walkBytes)
	return parallel.Each(ctx, ParallelReads, manifests, func(ctx context.Context, m *WalkedManifest) error {
		weight := min(max(m.Length, 0), walkBytes)
		if err := memory.Acquire(ctx, weight); err != nil {
			return err
		}
		defer memory.Release(weight)

		var hookErr error
		length, err := w.reader.EachReference(ctx, m.File, func(n manifest.Reference) error {
			w.mutex.Lock()
			defer w.mutex.Unlock()
			hookErr = ctx.Err()
			if hookErr == nil && w.OnEntry != nil {
				hookErr = w.OnEntry(m, n)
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
		case w.OnManifest != nil:
			m.trueLength = length
			return w.OnManifest(m)
		default:
			return nil
		}
	})
}

func (w *Walk) failed(ctx context.Context, owner *meta.Snapshot, location string, err error) error {
	if w.OnFailure == nil || ctx.Err() != nil {
		return err
	}
	return w.OnFailure(ctx, owner, location, err)
}

// EachStatistics visits the statistics files of the snapshot ids that are wanted. One
// snapshot may have been given several.
func EachStatistics(t *meta.Table, wanted func(id int64) bool, visit table.Visitor) error {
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

// FlinkPendingName matches the manifests in which a Flink checkpoint keeps the files that it
// has yet to commit: JOB-OPERATOR-SUBTASK-ATTEMPT-CHECKPOINT-COUNT[-SUFFIX].avro.
var FlinkPendingName = regexp.MustCompile(`-\d{5,}-\d+-\d+-\d{5,}(?:-.+)?\.avro$`)
