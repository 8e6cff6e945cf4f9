package catalog

import (
	"errors"
	"strings"

	"maintd/host/internal/format/iceberg/meta"
)

// IsNessie reports whether the server's configuration says that it is Nessie.
func (e Entry) IsNessie() bool {
	rest, ok := e.Pointer.(*restPointer)
	if !ok {
		return false
	}
	for key := range rest.catalog.properties {
		if strings.HasPrefix(key, "nessie.") {
			return true
		}
	}
	return false
}

// HidesHistory reports whether a server gives a later snapshot of a table as if nothing
// had come before it. After an expiry, the log would still name earlier metadata.
func (e Entry) HidesHistory(current *meta.Table) bool {
	if !e.Rebases() || len(current.Snapshots) != 1 || len(current.Log) > 0 {
		return false
	}
	only := current.Snapshots[0]
	return only.ParentID != nil || only.SequenceNumber > 1
}

var errHistoryTooShort = errors.New("the history that the catalog shows does not reach back to the snapshot that the commit followed")

// mayHideCommit reports whether a change that is not in the current metadata could have
// landed all the same. Only an unbroken line from the head to its parent rules that out.
func mayHideCommit(current *meta.Table, change meta.Change) bool {
	if change.Snapshot == nil || change.Snapshot.ParentID == nil {
		return false
	}
	return !current.DescendsFrom(current.Head(change.Branch), *change.Snapshot.ParentID)
}
