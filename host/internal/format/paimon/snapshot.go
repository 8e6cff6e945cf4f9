package paimon

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"maintd/host/internal/table"
)

const (
	snapshotVersion  = 3
	maxSnapshotBytes = 16 << 20

	kindAppend    = "APPEND"
	kindCompact   = "COMPACT"
	kindOverwrite = "OVERWRITE"

	// commitUserPrefix tells our commits from another compactor's.
	commitUserPrefix = "maintd_"
)

// snapshot is a snapshot file. Keys that are not listed here are dropped, so a
// new snapshot cannot inherit them.
type snapshot struct {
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
	Watermark             *int64            `json:"watermark,omitempty"`
	Statistics            string            `json:"statistics,omitempty"`
	Properties            map[string]string `json:"properties,omitempty"`
	NextRowID             *int64            `json:"nextRowId,omitempty"`
	NumFiles              *int64            `json:"numFiles,omitempty"`
	TotalFileSizeInBytes  *int64            `json:"totalFileSizeInBytes,omitempty"`

	// file is the stored form. Older writers give no uuid to compare instead.
	file []byte `json:"-"`
}

func parseSnapshot(data []byte, id int64) (*snapshot, error) {
	s := &snapshot{Version: 1, file: data}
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

// parseAnySnapshot is parseSnapshot for a caller that does not know the id.
func parseAnySnapshot(data []byte) (*snapshot, error) {
	var numbered struct{ ID int64 }
	_ = json.Unmarshal(data, &numbered) // parseSnapshot reports it
	return parseSnapshot(data, numbered.ID)
}

// seal sets the stored form.
func (s *snapshot) seal() (err error) {
	s.file, err = json.MarshalIndent(s, "", "  ")
	return err
}

func (s *snapshot) sameAs(other *snapshot) bool { return bytes.Equal(s.file, other.file) }

func (s *snapshot) time() time.Time { return time.UnixMilli(s.TimeMillis).UTC() }

// totals returns the running totals, if the snapshot records both.
func (s *snapshot) totals() (table.Amount, bool) {
	totals := table.Amount{Files: orUnknown(s.NumFiles), Bytes: orUnknown(s.TotalFileSizeInBytes)}
	return totals, totals.Files != table.Unknown && totals.Bytes != table.Unknown
}

// setTotals leaves impossible totals unknown: they come from a parent's wrong ones.
func (s *snapshot) setTotals(totals table.Amount) {
	s.NumFiles, s.TotalFileSizeInBytes = nil, nil
	if totals.Files >= 0 && totals.Bytes >= 0 {
		s.NumFiles, s.TotalFileSizeInBytes = &totals.Files, &totals.Bytes
	}
}

func (s *snapshot) summary() table.Snapshot {
	summary := table.Snapshot{
		ID: s.ID, Kind: s.CommitKind, Time: s.time(),
		Files: orUnknown(s.NumFiles), Bytes: orUnknown(s.TotalFileSizeInBytes),
	}
	if s.CommitKind == kindCompact && !strings.HasPrefix(s.CommitUser, commitUserPrefix) {
		summary.RivalCompactor = s.CommitUser
	}
	return summary
}

func orUnknown(n *int64) int64 {
	if n == nil || *n < 0 {
		return table.Unknown
	}
	return *n
}
