package paimon

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/stall"
	"maintd/host/internal/format/client/httpapi"
	"maintd/host/internal/format/paimon/binaryrow"
	"maintd/host/internal/format/paimon/commit"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/restapi"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/store"
)

// restPublishTimeout bounds all the requests about one snapshot.
const restPublishTimeout = 10*time.Minute + stall.LongestOutage

// restPublisher leaves it to the server to decide races and to write snapshot
// files, so it is safe on any storage.
type restPublisher struct {
	client *restapi.Client
	name   restapi.Identifier
	id     string // the server's, which tells the table from a later one of its name
}

func (restPublisher) CheckSafe(context.Context, *meta.Branch) error { return nil }

// describe fails if the name no longer stands for the table that was opened.
func (p restPublisher) describe(ctx context.Context, b *meta.Branch) (restapi.Table, error) {
	described, err := p.client.Table(ctx, p.name.OnBranch(b.Name()))
	if err == nil && (strings.TrimRight(described.Path, "/") != b.Location() || b.Name() == "" && described.ID != p.id) {
		err = fault.Conflictf("the table was dropped or renamed, and another has taken its name")
	}
	return described, goneIfNotFound(err)
}

func goneIfNotFound(err error) error {
	if httpapi.HasStatus(err, http.StatusNotFound) {
		return fault.Conflictf("the catalog no longer has the table or its branch: %w", err)
	}
	return err
}

func (p restPublisher) LatestSchema(ctx context.Context, b *meta.Branch) (*tableschema.Schema, error) {
	described, err := p.describe(ctx, b)
	if err != nil {
		return nil, err
	}
	file, err := json.Marshal(struct {
		Version int   `json:"version"`
		ID      int64 `json:"id"`
		restapi.Schema
	}{tableschema.Version, described.SchemaID, described.Schema})
	if err != nil {
		return nil, err
	}
	s, err := tableschema.Parse(file)
	if err != nil {
		return nil, fmt.Errorf("reading the schema that the catalog sent: %w", err)
	}
	return s, nil
}

func (p restPublisher) Head(ctx context.Context, b *meta.Branch) (*meta.Snapshot, error) {
	return p.Latest(ctx, b)
}

func (p restPublisher) Latest(ctx context.Context, b *meta.Branch) (*meta.Snapshot, error) {
	data, err := p.client.LatestSnapshot(ctx, p.name.OnBranch(b.Name()))
	if err != nil || data == nil {
		return nil, goneIfNotFound(err)
	}
	s, err := meta.ParseAnySnapshot(data)
	if err != nil {
		return nil, fmt.Errorf("the snapshot that the catalog sent is damaged: %w", err)
	}
	return s, nil
}

// Publish sends the same commit again while its outcome is in doubt. An id is given
// out once, so at most one copy lands, and then none that was delayed can.
func (p restPublisher) Publish(ctx context.Context, b *meta.Branch, proposed meta.Proposal) (meta.Outcome, error) {
	request, err := p.request(ctx, b, proposed)
	if err != nil {
		return meta.Rejected, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), restPublishTimeout)
	defer cancel()
	lost := meta.Rejected
	var outage stall.Outage
	for attempt := range b.Attempts(ctx, 0, 1) {
		taken, sendErr := p.client.Commit(ctx, p.name.OnBranch(b.Name()), request)
		refused := sendErr == nil || httpapi.HasStatus(sendErr, http.StatusConflict)
		switch {
		case taken:
			return meta.Published, nil
		case httpapi.MayHaveActed(sendErr):
			lost = meta.Uncertain // it may have been seen, even if a rollback has removed it since
		case !refused && attempt.Number == 1:
			return meta.Rejected, goneIfNotFound(sendErr)
		}
		// Even after a refusal: behind a gateway that repeats requests, a commit can lose to itself.
		holder, lookErr := p.snapshotWithID(ctx, b, proposed.Next.ID)
		err = cmp.Or(sendErr, lookErr)
		switch {
		case errors.Is(lookErr, store.ErrNotFound):
			return meta.Uncertain, meta.ErrLostRace // the snapshot has expired already, so we cannot tell whose it was
		case lookErr != nil:
		case holder != nil && holder.BaseManifestList == proposed.Next.BaseManifestList:
			return meta.Published, nil // the list is new in each attempt, and servers may drop the UUID
		case holder != nil || refused:
			return lost, meta.ErrLostRace
		}
		if outage.Wait(ctx, sendErr) {
			attempt.Pause = 0
		} else if attempt.Number >= commit.ConfirmAttempts {
			break
		}
	}
	return meta.Uncertain, err
}

// snapshotWithID returns the snapshot with the given id, or nil if the branch is not that far.
func (p restPublisher) snapshotWithID(ctx context.Context, b *meta.Branch, id int64) (*meta.Snapshot, error) {
	switch latest, err := p.Latest(ctx, b); {
	case err != nil || latest == nil || latest.ID < id:
		return nil, err
	case latest.ID == id:
		return latest, nil
	default:
		return b.ReadSnapshot(ctx, id)
	}
}

func (p restPublisher) request(ctx context.Context, b *meta.Branch, proposed meta.Proposal) (commit restapi.Commit, err error) {
	commit = restapi.Commit{TableID: p.id, Snapshot: proposed.Next.Raw}
	if b.Name() != "" { // a server may give each branch an id of its own
		described, err := p.describe(ctx, b)
		if err != nil {
			return commit, err
		}
		commit.TableID = described.ID
	}
	if parent := proposed.Parent; parent != nil && parent.UUID != "" {
		commit.BaseSnapshotUUID = &parent.UUID
	}
	commit.Statistics, err = restStatistics(proposed)
	return commit, err
}

// restStatistics names each partition as its folder does, unescaped.
func restStatistics(proposed meta.Proposal) ([]restapi.PartitionStatistics, error) {
	layout, statistics := meta.NewDataLayout(proposed.Schema.Options), []restapi.PartitionStatistics{}
	positions := map[string]int{}
	for _, row := range slices.Sorted(maps.Keys(proposed.PartitionChanges)) {
		values, err := binaryrow.Decode([]byte(row), proposed.Schema.PartitionTypes())
		if err != nil {
			return nil, fmt.Errorf("reading a partition's values: %w", err)
		}
		spec := map[string]string{}
		for i, key := range proposed.Schema.PartitionKeys {
			if values[i] != nil {
				spec[key.Name] = layout.Spell(key.Type, values[i])
			}
			if meta.IsBlank(spec[key.Name]) {
				spec[key.Name] = layout.DefaultName
			}
		}
		change := proposed.PartitionChanges[row]
		counts := restapi.Counts{
			RecordCount: change.Rows, FileSizeInBytes: change.Bytes, FileCount: change.Files,
			LastFileCreationTime: max(0, change.LastCreated.UnixMilli()),
		}
		// Null and blank values share a name, and a server keeps one entry for each.
		name := fmt.Sprintf("%q", spec)
		if same, ok := positions[name]; ok {
			statistics[same].Add(counts)
		} else {
			positions[name] = len(statistics)
			statistics = append(statistics, restapi.PartitionStatistics{Spec: spec, Counts: counts, TotalBuckets: change.TotalBuckets})
		}
	}
	return statistics, nil
}
