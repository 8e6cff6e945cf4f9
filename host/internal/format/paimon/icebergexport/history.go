package icebergexport

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"maintd/host/internal/base/retry"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/store"
)

const maxMetadataBytes = 256 << 20

// history is a metadata file. It has the keys that Paimon's own classes read and write.
type history struct {
	FormatVersion int    `json:"format-version"`
	TableUUID     string `json:"table-uuid"`
	// Location is the table's folder as its writers spell it, such as file:/t or /t, and s3a://b/t or s3://b/t.
	// Java finds the entry of a file that it removes by comparing paths as text. If we listed a file under another
	// spelling, its rows would stay visible for ever. Only a writer can tell us its spelling,
	// so the first version is always a writer's.
	Location           string            `json:"location"`
	LastSequenceNumber int64             `json:"last-sequence-number"`
	LastUpdatedMs      int64             `json:"last-updated-ms"`
	LastColumnID       int               `json:"last-column-id"`
	Schemas            []icebergSchema   `json:"schemas"`
	CurrentSchemaID    int64             `json:"current-schema-id"`
	PartitionSpecs     []partitionSpec   `json:"partition-specs"`
	DefaultSpecID      int               `json:"default-spec-id"`
	LastPartitionID    int               `json:"last-partition-id"`
	SortOrders         json.RawMessage   `json:"sort-orders"`
	DefaultSortOrderID int               `json:"default-sort-order-id"`
	Snapshots          []snapshot        `json:"snapshots"` // oldest first
	CurrentSnapshotID  int64             `json:"current-snapshot-id"`
	NextRowID          *int64            `json:"next-row-id,omitempty"`
	Properties         map[string]string `json:"properties,omitzero"`
	Refs               map[string]ref    `json:"refs"`

	// version is the number in the name of the file that was read.
	version int64
}

type partitionSpec struct {
	ID     int             `json:"spec-id"`
	Fields json.RawMessage `json:"fields"`
}

// snapshot has the id of its Paimon snapshot, which is its sequence number too.
type snapshot struct {
	SequenceNumber int64             `json:"sequence-number"`
	ID             int64             `json:"snapshot-id"`
	ParentID       *int64            `json:"parent-snapshot-id,omitempty"`
	TimestampMs    int64             `json:"timestamp-ms"`
	Summary        map[string]string `json:"summary"`
	ManifestList   string            `json:"manifest-list"`
	SchemaID       int64             `json:"schema-id"`
	FirstRowID     *int64            `json:"first-row-id,omitempty"`
	AddedRows      *int64            `json:"added-rows,omitempty"`
}

// last is nil if there is no snapshot.
func (h *history) last() *snapshot {
	if len(h.Snapshots) == 0 {
		return nil
	}
	return &h.Snapshots[len(h.Snapshots)-1]
}

// endsAt reports whether h is the version of the given Paimon snapshot.
func (h *history) endsAt(s *meta.Snapshot) bool {
	return h != nil && h.version == s.ID && h.last() != nil && h.last().mirrors(s)
}

const identityKey = "paimon-commit-identity"

// identityOf tells a Paimon snapshot from one that had its id before a rollback.
func identityOf(s *meta.Snapshot) string {
	if s.UUID != "" {
		return s.UUID
	}
	return fmt.Sprintf("%s:%d:%d", s.CommitUser, s.CommitIdentifier, s.TimeMillis)
}

// mirrors reports whether s was made from the given Paimon snapshot.
func (s *snapshot) mirrors(original *meta.Snapshot) bool {
	if s.ID != original.ID {
		return false
	}
	if identity, recorded := s.Summary[identityKey]; recorded {
		return identity == identityOf(original)
	}
	return s.TimestampMs >= original.TimeMillis // Older writers record only when they published.
}

// rereads outlast a writer that is adding a tag, which overwrites the file in place.
var rereads = retry.Policy{Limit: 4, First: 20 * time.Millisecond, Growth: 3}

func (e *Export) readVersion(ctx context.Context, version int64) (*history, error) {
	location := e.inDir(versionName(version))
	var damage error
	for range rereads.Attempts(ctx) {
		data, err := e.store().Read(ctx, location, maxMetadataBytes)
		if err != nil {
			return nil, err
		}
		h := &history{version: version}
		if damage = json.Unmarshal(data, h); damage != nil {
			continue
		}
		if h.TableUUID == "" || len(h.PartitionSpecs) == 0 {
			damage = errors.New("it lacks its table-uuid or its partition-specs")
			break
		}
		return h, e.checkContinues(h)
	}
	return nil, fmt.Errorf("%s is damaged; remove it, and the next Paimon writer starts "+
		"the Iceberg metadata afresh: %w", location, damage)
}

// listVersions is ascending.
func (e *Export) listVersions(ctx context.Context) (versions []int64, err error) {
	err = e.store().ListEach(ctx, e.dir, func(entry store.Entry) {
		if version, ok := parseVersionName(entry.Name); ok && !entry.IsDir {
			versions = append(versions, version)
		}
	})
	slices.Sort(versions)
	return versions, err
}

// readNewest returns nil if there is no version.
func (e *Export) readNewest(ctx context.Context) (*history, error) {
	versions, err := e.listVersions(ctx)
	if err != nil || len(versions) == 0 {
		return nil, err
	}
	return e.readVersion(ctx, slices.Max(versions))
}

// readHint returns 0 for a hint that is missing, or that a writer is overwriting.
func (e *Export) readHint(ctx context.Context) (int64, error) {
	data, err := e.store().Read(ctx, e.inDir(hintName), meta.MaxHintBytes)
	if version, ok := meta.ParseID(strings.TrimSpace(string(data))); ok && err == nil {
		return version, nil
	}
	return 0, meta.IgnoreNotFound(err)
}

// writerCleanupTime is how long a writer may go on reading the manifest lists that its version retains.
const writerCleanupTime = 5 * time.Minute

// listSuffix ends the names of our manifest lists. Unlike a key of the summary, it survives every writer.
const listSuffix = "-maintd.avro"

// isPublishedByWriter is false for a snapshot that maintd published, whoever committed it.
func (s *snapshot) isPublishedByWriter() bool { return !strings.HasSuffix(s.ManifestList, listSuffix) }

// expire takes the snapshots out that the table's options no longer retain, and returns them.
//
// Java cleans up after it has moved the hint, and fails if the oldest list of its version is gone by then.
// So nothing expires soon after a writer has published. The snapshots stay in the history,
// where the next version of a writer, or a later one of ours, finds them and removes their files.
func (e *Export) expire(h *history, now time.Time) []snapshot {
	mayBeCleaningUp := func(s snapshot) bool {
		return s.isPublishedByWriter() && now.Sub(time.UnixMilli(s.TimestampMs)).Abs() < writerCleanupTime
	}
	if slices.ContainsFunc(h.Snapshots, mayBeCleaningUp) {
		return nil
	}
	head := h.last().ID
	isRetained := func(s snapshot) bool {
		behind := head - s.ID
		isYoung := now.Sub(time.UnixMilli(s.TimestampMs)) <= e.snapshotAge
		return behind < e.leastSnapshots || behind < e.mostSnapshots && isYoung
	}
	first := slices.IndexFunc(h.Snapshots, isRetained) // The head always is.
	expired := h.Snapshots[:first]
	h.Snapshots = h.Snapshots[first:]
	return expired
}
