package meta

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/store"
	"maintd/host/internal/store/cache"
	"maintd/host/internal/table"
)

const (
	SnapshotVersion  = 3
	MaxSnapshotBytes = 16 << 20

	KindAppend    = "APPEND"
	KindCompact   = "COMPACT"
	KindOverwrite = "OVERWRITE"

	// CommitUserPrefix tells our commits from another compactor's.
	CommitUserPrefix = "maintd_"
)

// Snapshot is a snapshot file. Keys that are not listed here are dropped, so a
// new snapshot cannot inherit them.
type Snapshot struct {
	Version               int               `json:"version"`
	UUID                  string            `json:"uuid,omitempty"`
	ID                    int64             `json:"id"`
	SchemaID              int64             `json:"schemaId"`
	BaseManifestList      string            `json:"baseManifestList"`
	BaseManifestListSize  *int64            `json:"baseManifestListSize,omitempty"`
	DeltaManifestList     string            `json:"deltaManifestList"`
	DeltaManifestListSize *int64            `json:"deltaManifestListSize,omitempty"`
	ChangelogList         string            `json:"changelogManifestList,omitempty"`
	ChangelogListSize     *int64            `json:"changelogManifestListSize,omitempty"`
	IndexManifest         string            `json:"indexManifest,omitempty"`
	CommitUser            string            `json:"commitUser"`
	WriterVersion         string            `json:"writerVersion,omitempty"`
	CommitIdentifier      int64             `json:"commitIdentifier"`
	CommitKind            string            `json:"commitKind"`
	TimeMillis            int64             `json:"timeMillis"`
	TotalRecordCount      *int64            `json:"totalRecordCount"`
	DeltaRecordCount      int64             `json:"deltaRecordCount"`
	ChangelogRecordCount  *int64            `json:"changelogRecordCount,omitempty"`
	Watermark             *int64            `json:"watermark,omitempty"`
	Statistics            string            `json:"statistics,omitempty"`
	Properties            map[string]string `json:"properties,omitempty"`
	NextRowID             *int64            `json:"nextRowId,omitempty"`
	NumFiles              *int64            `json:"numFiles,omitempty"`
	TotalFileSizeInBytes  *int64            `json:"totalFileSizeInBytes,omitempty"`

	// Raw is the stored form. Older writers give no uuid to compare instead.
	Raw []byte `json:"-"`
}

func parseSnapshot(data []byte, id int64) (*Snapshot, error) {
	s := &Snapshot{Version: 1, Raw: data}
	if err := json.Unmarshal(data, s); err != nil {
		return nil, err
	}
	if s.ID != id {
		return nil, fmt.Errorf("it holds snapshot %d", s.ID)
	}
	if s.BaseManifestList == "" || s.DeltaManifestList == "" {
		return nil, errors.New("it names no manifest lists")
	}
	return s, nil
}

// ParseAnySnapshot is parseSnapshot for a caller that does not know the id.
func ParseAnySnapshot(data []byte) (*Snapshot, error) {
	var numbered struct{ ID int64 }
	_ = json.Unmarshal(data, &numbered) // parseSnapshot reports it
	return parseSnapshot(data, numbered.ID)
}

// Encode sets the stored form.
func (s *Snapshot) Encode() (err error) {
	s.Raw, err = json.MarshalIndent(s, "", "  ")
	return err
}

// SameAs compares the stored bytes. See also IsCopyOf.
func (s *Snapshot) SameAs(other *Snapshot) bool { return bytes.Equal(s.Raw, other.Raw) }

func (s *Snapshot) Time() time.Time { return time.UnixMilli(s.TimeMillis).UTC() }

// Totals returns the running totals, if the snapshot records both.
func (s *Snapshot) Totals() (table.Amount, bool) {
	totals := table.Amount{Files: OrUnknown(s.NumFiles), Bytes: OrUnknown(s.TotalFileSizeInBytes)}
	return totals, totals.Files != table.Unknown && totals.Bytes != table.Unknown
}

// SetTotals leaves impossible totals unknown: they come from a parent's wrong ones.
func (s *Snapshot) SetTotals(totals table.Amount) {
	s.NumFiles, s.TotalFileSizeInBytes = nil, nil
	if totals.Files >= 0 && totals.Bytes >= 0 {
		s.NumFiles, s.TotalFileSizeInBytes = &totals.Files, &totals.Bytes
	}
}

func (s *Snapshot) Summary() table.Snapshot {
	summary := table.Snapshot{
		ID: s.ID, Kind: s.CommitKind, Time: s.Time(),
		Files: OrUnknown(s.NumFiles), Bytes: OrUnknown(s.TotalFileSizeInBytes),
	}
	if s.CommitKind == KindCompact && !strings.HasPrefix(s.CommitUser, CommitUserPrefix) {
		summary.RivalCompactor = s.CommitUser
	}
	return summary
}

func OrUnknown(n *int64) int64 {
	if n == nil || *n < 0 {
		return table.Unknown
	}
	return *n
}

const KindAnalyze = "ANALYZE"

// BatchIdentifier is the commitIdentifier of every commit outside a stream.
const BatchIdentifier = math.MaxInt64

// CountBefore is how many of some ascending snapshots have a lower id.
func CountBefore(snapshots []*Snapshot, id int64) int {
	n, _ := slices.BinarySearchFunc(snapshots, id, func(s *Snapshot, id int64) int { return cmp.Compare(s.ID, id) })
	return n
}

// IsCopyOf ignores how the two files are formatted: each commit has a base list of its own.
func (s *Snapshot) IsCopyOf(other *Snapshot) bool {
	return s.ID == other.ID && s.BaseManifestList == other.BaseManifestList
}

// ReadSnapshots reads files that were just listed. One that has gone, or whose damage onDamage
// ignores, is nil.
func (t *Table) ReadSnapshots(ctx context.Context, dir string, entries []store.Entry, onDamage DamageHandler) ([]*Snapshot, error) {
	cache.Listed(ctx, dir, entries)
	read := make([]*Snapshot, len(entries))
	return read, parallel.Range(ctx, ParallelReads, len(entries), func(ctx context.Context, i int) (err error) {
		read[i], err = t.listedSnapshot(ctx, store.Join(dir, entries[i].Name))
		if damage, ok := errors.AsType[*DamagedError](err); ok {
			return onDamage(damage)
		}
		return IgnoreNotFound(err)
	})
}

// listedSnapshot may come from the cache, which tells a snapshot from a later one with its id.
func (t *Table) listedSnapshot(ctx context.Context, location string) (*Snapshot, error) {
	data, err := cache.Read(ctx, t.store, location, MaxSnapshotBytes)
	if err != nil {
		return nil, err
	}
	s, err := parseAt(location, data)
	if err != nil {
		cache.Reject(ctx, location)
	}
	return s, err
}

// SnapshotAt reads a snapshot, or a copy of one, whatever its id. It is never cached.
func (t *Table) SnapshotAt(ctx context.Context, location string) (*Snapshot, error) {
	data, err := t.store.Read(ctx, location, MaxSnapshotBytes)
	if err != nil {
		return nil, err
	}
	return parseAt(location, data)
}

func parseAt(location string, data []byte) (*Snapshot, error) {
	s, err := ParseAnySnapshot(data)
	if err != nil {
		return nil, &DamagedError{Location: location, Cause: err}
	}
	return s, nil
}

// AcceptedProperty marks a snapshot whose author accepted the table's losses. What was lost before
// it is not looked for again.
const AcceptedProperty = "maintd.accepted-loss"

func (s *Snapshot) AcceptsLoss() bool {
	return s.CommitKind == KindOverwrite && s.Properties[AcceptedProperty] != ""
}

func (s *Snapshot) RecordsListSizes() bool {
	return s.BaseManifestListSize != nil && s.DeltaManifestListSize != nil
}
