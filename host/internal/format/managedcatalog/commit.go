package managedcatalog

import (
	"encoding/json"
	"errors"
	"net/http"
	"strconv"

	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/restapi"
)

const (
	unknown          = -1
	maxSnapshotBytes = 16 << 20
)

// snapshot is the part of a snapshot file that the catalog reads. The zero value stands for an empty
// table.
type snapshot struct {
	ID, SchemaID                        int64
	UUID, CommitKind                    string
	BaseManifestList, DeltaManifestList string
	TotalRecordCount, DeltaRecordCount  *int64
	NumFiles, TotalFileSizeInBytes      *int64
}

func parseSnapshot(file string) (s snapshot, err error) {
	if file == "" {
		zero := new(int64)
		return snapshot{TotalRecordCount: zero, NumFiles: zero, TotalFileSizeInBytes: zero}, nil
	}
	if err := json.Unmarshal([]byte(file), &s); err != nil {
		return s, err
	}
	if s.ID < 1 || s.BaseManifestList == "" || s.DeltaManifestList == "" || s.CommitKind == "" {
		return s, errors.New("a snapshot needs an id, a commitKind and its two manifest lists")
	}
	return s, nil
}

// editSnapshot changes some keys and keeps the rest, known or not.
func editSnapshot(file string, edit func(map[string]json.RawMessage)) (string, error) {
	var keys map[string]json.RawMessage
	if err := json.Unmarshal([]byte(file), &keys); err != nil {
		return "", err
	}
	edit(keys)
	edited, err := json.Marshal(keys)
	return string(edited), err
}

func (c *Catalog) getSnapshot(request *http.Request) (any, error) {
	e, err := c.load(request.Context(), addressOf(request))
	if err != nil {
		return nil, err
	}
	if err := e.requireSnapshots(); err != nil {
		return nil, err
	}
	if e.snapshotFile == "" {
		return nil, notFound(restapi.ResourceSnapshot, e.String())
	}
	head, err := parseSnapshot(e.snapshotFile)
	return object{"snapshot": restapi.TableSnapshot{Snapshot: json.RawMessage(e.snapshotFile), Counts: restapi.Counts{
		RecordCount: meta.OrUnknown(head.TotalRecordCount), FileCount: meta.OrUnknown(head.NumFiles),
		FileSizeInBytes: meta.OrUnknown(head.TotalFileSizeInBytes), LastFileCreationTime: e.lastCreated,
	}}}, err
}

func (c *Catalog) commit(request *http.Request, asked restapi.Commit) (any, error) {
	next, err := parseSnapshot(string(asked.Snapshot))
	if err != nil {
		return nil, invalid("the snapshot is malformed: %.300s", err.Error())
	} else if next.ID == 0 || len(asked.Snapshot) > maxSnapshotBytes {
		return nil, invalid("a commit needs a snapshot, of at most %d bytes", maxSnapshotBytes)
	}
	at, won := addressOf(request), false
	err = c.update(request.Context(), at, func(s session, e *entry) ([]step, error) {
		if err := e.requireSnapshots(); err != nil {
			return nil, err
		}
		if asked.TableID != e.id { // meant for an earlier table of this name
			return nil, notFound("TABLE", at.String())
		}
		head, err := parseSnapshot(e.snapshotFile)
		won = next.follows(head, asked.BaseSnapshotUUID)
		if err != nil || !won {
			return nil, err
		}
		return c.appendSnapshot(s, e, head, next, asked)
	})
	if err == nil && won {
		c.notifyCommit(at)
	}
	return object{"success": won}, err
}

// follows compares the base's UUID too, as a rollback lets an id name another snapshot.
func (s snapshot) follows(head snapshot, base *string) bool {
	if base == nil { // a client from before UUIDs has only the id to go by
		return s.ID == head.ID+1 && (head.UUID == "" || s.UUID == "")
	}
	return s.ID == head.ID+1 && *base == head.UUID
}

func (c *Catalog) appendSnapshot(s session, e *entry, head, next snapshot, asked restapi.Commit) ([]step, error) {
	schema, err := e.schema()
	if err != nil {
		return nil, err
	}
	if next.SchemaID < 0 || next.SchemaID > schema.ID {
		return nil, invalid("the snapshot has schema %d, and the table's newest is %d", next.SchemaID, schema.ID)
	}
	name := e.file("snapshot", next.ID)
	if err := c.requireAbsent(s.ctx, e.locate(name)); err != nil {
		return nil, err
	}
	var change restapi.Counts
	for _, partition := range asked.Statistics {
		change.Add(partition.Counts)
	}
	e.snapshotFile, err = editSnapshot(string(asked.Snapshot), func(keys map[string]json.RawMessage) {
		if files, bytes, exact := foldTotals(head, next, asked.Statistics, change); exact {
			keys["numFiles"], keys["totalFileSizeInBytes"] = strconv.AppendInt(nil, files, 10), strconv.AppendInt(nil, bytes, 10)
		}
	})
	if err != nil {
		return nil, err
	}
	if change.LastFileCreationTime > 0 {
		e.lastCreated = max(e.lastCreated, change.LastFileCreationTime)
	}
	return []step{{Do: doCreate, Name: name, Text: e.snapshotFile}, writeHint(e.dir()+"snapshot/LATEST", next.ID)}, s.saveBranch(e)
}

// foldTotals adds a commit's statistics to its parent's totals, if they are all that lies between the two.
func foldTotals(head, next snapshot, statistics []restapi.PartitionStatistics, change restapi.Counts) (files, bytes int64, exact bool) {
	files, bytes = meta.OrUnknown(head.NumFiles), meta.OrUnknown(head.TotalFileSizeInBytes)
	switch {
	case next.NumFiles != nil || next.TotalFileSizeInBytes != nil: // the writer has counted for itself
	case files == unknown || bytes == unknown || statistics == nil:
	case len(statistics) == 0 && next.CommitKind == "OVERWRITE": // how Java commits a replaced manifest list
	case head.TotalRecordCount == nil || next.TotalRecordCount == nil:
	case *head.TotalRecordCount+change.RecordCount != *next.TotalRecordCount:
	default:
		files, bytes = files+change.FileCount, bytes+change.FileSizeInBytes
		exact = files >= 0 && bytes >= 0 && (files > 0 || bytes == 0 && *next.TotalRecordCount == 0)
	}
	return files, bytes, exact
}
