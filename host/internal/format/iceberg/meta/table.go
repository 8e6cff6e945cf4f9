// Package meta is Iceberg's table metadata file, and the Puffin files beside it. It gives a typed view
// for reading, and makes the next version by patching the JSON, so that whatever it does not know
// survives. No other package imports iceberg-go.
package meta

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/inflate"
	"maintd/host/internal/store"
)

// MaxBytes limits a metadata file, before and after decompression.
const MaxBytes = 1 << 30

// MainBranch is the branch that readers see by default.
const MainBranch = "main"

const newestReadableVersion = 3

// NewestWritableVersion is the last format version whose data files maintd writes.
const NewestWritableVersion = 3

// Table is one version of a table's metadata.
type Table struct {
	// File is where it was read from, and Stored the bytes found there.
	File   string `json:"-"`
	Stored []byte `json:"-"`

	FormatVersion      int               `json:"format-version"`
	UUID               string            `json:"table-uuid"`
	Location           string            `json:"location"`
	LastSequenceNumber int64             `json:"last-sequence-number"`
	NextRowID          int64             `json:"next-row-id"`
	LastUpdatedMs      int64             `json:"last-updated-ms"`
	Properties         Properties        `json:"properties"`
	Snapshots          []*Snapshot       `json:"snapshots"`
	Refs               map[string]Ref    `json:"refs"`
	EncryptionKeys     []json.RawMessage `json:"encryption-keys"`
	DefaultSpecID      int               `json:"default-spec-id"`
	Log                []LoggedFile      `json:"metadata-log"` // oldest first

	layout     layoutJSON
	statistics statisticsJSON
	plain      []byte // the JSON text
	snapshots  map[int64]*Snapshot
}

// Snapshot is one commit.
type Snapshot struct {
	SequenceNumber int64             `json:"sequence-number,omitempty"`
	ID             int64             `json:"snapshot-id"`
	ParentID       *int64            `json:"parent-snapshot-id,omitempty"`
	TimestampMs    int64             `json:"timestamp-ms"`
	Summary        map[string]string `json:"summary,omitempty"`
	ManifestList   string            `json:"manifest-list,omitempty"`
	SchemaID       *int              `json:"schema-id,omitempty"`
	// From version 3, a snapshot gives out AddedRows row ids from FirstRowID on.
	FirstRowID *int64 `json:"first-row-id,omitempty"`
	AddedRows  *int64 `json:"added-rows,omitempty"`
	// Manifests stands in for ManifestList in early tables of version 1.
	Manifests []string `json:"manifests,omitempty"`
}

// Ref is a branch or a tag.
type Ref struct {
	SnapshotID int64  `json:"snapshot-id"`
	Type       string `json:"type"`
	// Where these are nil, the table's retention holds.
	MinSnapshots     *int64 `json:"min-snapshots-to-keep,omitempty"`
	MaxSnapshotAgeMs *int64 `json:"max-snapshot-age-ms,omitempty"`
	MaxRefAgeMs      *int64 `json:"max-ref-age-ms,omitempty"`
}

// LoggedFile is an earlier version of the metadata.
type LoggedFile struct {
	File          string `json:"metadata-file"`
	LastUpdatedMs int64  `json:"timestamp-ms"`
}

// Read loads a metadata file.
func Read(ctx context.Context, st store.Store, file string) (*Table, error) {
	stored, err := st.Read(ctx, file, MaxBytes)
	if err != nil {
		return nil, err
	}
	return Parse(file, stored)
}

// Parse decodes a metadata file, compressed or not.
func Parse(file string, stored []byte) (*Table, error) {
	t := &Table{File: file, Stored: stored}
	if err := t.parse(); err != nil {
		return nil, fmt.Errorf("table metadata %s: %w", file, err)
	}
	return t, nil
}

func (t *Table) parse() (err error) {
	if t.plain, err = Decompress(t.Stored); err != nil {
		return err
	}
	document := struct {
		*Table
		*layoutJSON
		*statisticsJSON
		CurrentSnapshotID *int64     `json:"current-snapshot-id"`
		SnapshotLog       []struct{} `json:"snapshot-log"` // only to see that it is a list
	}{Table: t, layoutJSON: &t.layout, statisticsJSON: &t.statistics}
	if err = json.Unmarshal(t.plain, &document); err != nil {
		if tidied := withoutIgnoredParts(t.plain); tidied != nil {
			*t = Table{File: t.File, Stored: t.Stored, plain: tidied}
			err = json.Unmarshal(t.plain, &document)
		}
	}
	switch {
	case t.FormatVersion > newestReadableVersion:
		return fault.Unsupportedf("Iceberg format version %d is not supported", t.FormatVersion)
	case err != nil:
		return err
	case t.FormatVersion < 1 || t.Location == "" || slices.Contains(t.Snapshots, nil):
		return errors.New("it is not the metadata of an Iceberg table")
	}
	t.normalize()
	t.snapshots = make(map[int64]*Snapshot, len(t.Snapshots))
	for _, s := range t.Snapshots {
		t.snapshots[s.ID] = s
	}
	if id := document.CurrentSnapshotID; id != nil && *id != -1 {
		main, ok := t.Refs[MainBranch]
		if ok && main.SnapshotID != *id {
			return fmt.Errorf("its current snapshot is %d, but its main branch is at %d", *id, main.SnapshotID)
		}
		if t.Refs == nil {
			t.Refs = map[string]Ref{}
		}
		main.SnapshotID, main.Type = *id, "branch"
		t.Refs[MainBranch] = main
	}
	for name, ref := range t.Refs {
		if t.snapshots[ref.SnapshotID] == nil {
			return fmt.Errorf("%q refers to snapshot %d, which it does not have", name, ref.SnapshotID)
		}
	}
	return nil
}

// Decompress returns the JSON text of a metadata file.
func Decompress(stored []byte) ([]byte, error) {
	if !bytes.HasPrefix(stored, []byte{0x1f, 0x8b}) {
		return stored, nil
	}
	open := func() (io.Reader, error) { return gzip.NewReader(bytes.NewReader(stored)) }
	plain, err := inflate.All(open, MaxBytes, new(bytes.Buffer))
	if errors.Is(err, inflate.ErrTooLarge) {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB; expire old snapshots", MaxBytes>>20)
	}
	return plain, err
}

// IsEncrypted reports whether the table has, or has had, keys.
func (t *Table) IsEncrypted() bool {
	_, hasKey := t.Properties["encryption.key-id"]
	return hasKey || len(t.EncryptionKeys) > 0
}

// Snapshot returns the retained snapshot with the given id, or nil.
func (t *Table) Snapshot(id int64) *Snapshot { return t.snapshots[id] }

// Head returns the snapshot of a branch or tag, or nil if there is none.
func (t *Table) Head(ref string) *Snapshot {
	if r, ok := t.Refs[ref]; ok {
		return t.snapshots[r.SnapshotID]
	}
	return nil
}

// Parent returns nil if the snapshot has no parent, or the parent has expired.
func (t *Table) Parent(s *Snapshot) *Snapshot {
	if s.ParentID == nil {
		return nil
	}
	return t.snapshots[*s.ParentID]
}

// Ancestry returns head and its retained ancestors, newest first.
func (t *Table) Ancestry(head *Snapshot) []*Snapshot {
	var line []*Snapshot
	for s := head; s != nil && len(line) < len(t.Snapshots); s = t.Parent(s) {
		line = append(line, s)
	}
	return line
}

// DescendsFrom reports whether head is, or is known to come from, the given
// snapshot.
func (t *Table) DescendsFrom(head *Snapshot, id int64) bool {
	return slices.ContainsFunc(t.Ancestry(head), func(s *Snapshot) bool {
		return s.ID == id || s.ParentID != nil && *s.ParentID == id
	})
}
