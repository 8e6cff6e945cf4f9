package paimon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// hold keeps a branch's snapshots from an id on, whatever their age.
type hold struct {
	from int64
	why  table.Skip
}

func newHold(from int64, code, format string, args ...any) hold {
	return hold{from, table.Skip{Code: code, Reason: fmt.Sprintf(format, args...)}}
}

func (h *holdings) consumerHold(c consumer) hold {
	from := c.next
	// A reader with streaming-read-overwrite retracts the rows of the snapshot before.
	if slices.ContainsFunc(h.snapshots, func(s *snapshot) bool { return s.ID == c.next && s.CommitKind == kindOverwrite }) {
		from--
	}
	return newHold(from, "consumer", "the consumer %q reads snapshot %d next", c.name(), c.next)
}

// writerHolds keep the snapshots by which recovering streams tell what they have
// committed. Without its last one, a writer commits its checkpoint's files again.
func (h *holdings) writerHolds(since time.Time) (holds []hold) {
	seen := map[string]bool{}
	for _, s := range slices.Backward(h.snapshots) {
		if !seen[s.CommitUser] && s.CommitIdentifier != batchIdentifier && s.time().After(since) {
			holds = append(holds, newHold(s.ID, "writer", "snapshot %d is the last commit of the streaming writer %q, which needs it to recover", s.ID, s.CommitUser))
		}
		seen[s.CommitUser] = true
	}
	return holds
}

func (h *holdings) tagHolds() ([]hold, error) {
	id, err := firstAwaitingTag(h.current.Options, h.snapshots, h.tags)
	if id == 0 || err != nil {
		return nil, err
	}
	return []hold{newHold(id, "automatic_tag", "snapshot %d is yet to get its automatic tag; run `maintd tags`", id)}, nil
}

const maxIcebergMetadataBytes = 256 << 20

// icebergHolds keep what the table's Iceberg metadata still lists, under the same ids.
func (h *holdings) icebergHolds(ctx context.Context) (holds []hold, err error) {
	if h.name() != "" || h.current.Options.Word("metadata.iceberg.storage", "disabled") == "disabled" {
		return nil, nil
	}
	database := store.Parent(h.location)
	beside := store.Join(store.Parent(database), "iceberg", strings.TrimSuffix(path.Base(database), databaseSuffix), path.Base(h.location))
	for _, folder := range []string{h.location, beside} {
		location, ids, err := h.icebergSnapshots(ctx, store.Join(folder, "metadata"))
		if err != nil {
			return nil, err
		}
		if ids = slices.DeleteFunc(ids, func(id int64) bool { return id < h.snapshots[0].ID }); len(ids) > 0 {
			holds = append(holds, newHold(slices.Min(ids), "iceberg_metadata", "Iceberg readers can reach snapshot %d through %s", slices.Min(ids), location))
		}
	}
	return holds, nil
}

// icebergSnapshots reads the newest metadata file of a folder, if it has one.
func (t *paimonTable) icebergSnapshots(ctx context.Context, dir string) (location string, ids []int64, err error) {
	entries, err := listFiles(ctx, t.store, dir, "v")
	entries = slices.DeleteFunc(entries, func(e store.Entry) bool { return !strings.HasSuffix(e.Name, ".metadata.json") })
	if err != nil || len(entries) == 0 {
		return "", nil, err
	}
	location = store.Join(dir, slices.MaxFunc(entries, byNumber).Name)
	data, err := t.store.Read(ctx, location, maxIcebergMetadataBytes)
	if errors.Is(err, store.ErrNotFound) {
		return "", nil, errMovedOn(location)
	} else if err != nil {
		return "", nil, err
	}
	var metadata struct {
		Snapshots []struct {
			ID int64 `json:"snapshot-id"`
		}
	}
	if err := json.Unmarshal(data, &metadata); err != nil {
		return "", nil, &damagedError{location: location, cause: err}
	}
	for _, s := range metadata.Snapshots {
		ids = append(ids, s.ID)
	}
	return location, ids, nil
}
