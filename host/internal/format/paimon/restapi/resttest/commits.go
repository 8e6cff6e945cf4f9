package resttest

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"maintd/host/internal/format/paimon/restapi"
	"maintd/host/internal/store"
)

type snapshotIdentity struct {
	ID   int64
	UUID string
}

func identify(snapshot json.RawMessage) (identity snapshotIdentity) {
	_ = json.Unmarshal(snapshot, &identity) // no snapshot has the id 0
	return identity
}

func getSnapshot(_ *http.Request, t *entry) (any, error) {
	switch {
	case t.IsExternal:
		return nil, refuse(http.StatusNotImplemented, "TABLE", t.Name)
	case t.latest.Snapshot == nil:
		return nil, refuse(http.StatusNotFound, restapi.ResourceSnapshot, t.Name)
	default:
		return object{"snapshot": t.latest}, nil
	}
}

func listPartitions(r *http.Request, t *entry) (any, error) {
	return page(r, "partitions", t.partitions), nil
}

func (s *Server) commit(r *http.Request, t *entry) (any, error) {
	var commit restapi.Commit
	if err := decode(r, &commit); err != nil {
		return nil, err
	}
	if t.IsExternal {
		return nil, refuse(http.StatusNotImplemented, "TABLE", t.Name)
	}
	if commit.TableID != t.ID {
		return nil, refuse(http.StatusNotFound, "TABLE", t.Name)
	}
	base := snapshotIdentity{ID: identify(commit.Snapshot).ID - 1}
	if commit.BaseSnapshotUUID != nil {
		base.UUID = *commit.BaseSnapshotUUID
	}
	if base != identify(t.latest.Snapshot) {
		return object{"success": false}, nil
	}

	ctx, id := context.WithoutCancel(r.Context()), base.ID+1
	if err := s.store.WriteIfAbsent(ctx, t.file("snapshot", id), commit.Snapshot); err != nil {
		return nil, err // someone has committed behind the server's back
	}
	t.latest.Snapshot = commit.Snapshot
	for _, change := range commit.Statistics {
		t.latest.Add(change.Counts)
		if i := slices.IndexFunc(t.partitions, func(p restapi.PartitionStatistics) bool { return maps.Equal(p.Spec, change.Spec) }); i >= 0 {
			t.partitions[i].Add(change.Counts)
			t.partitions[i].TotalBuckets = change.TotalBuckets
		} else {
			t.partitions = append(t.partitions, change)
		}
	}
	return object{"success": true}, s.store.Write(ctx, store.Join(t.dir, "snapshot", "LATEST"), []byte(strconv.FormatInt(id, 10)))
}
