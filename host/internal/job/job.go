// Package job says what a job is, and runs one. A Definition resolves a Request into an
// Order, and a Run executes that. No job knows which table format it works on.
package job

import (
	"strconv"

	"maintd/host/internal/table"
)

// Target is the table that a job works on.
type Target struct {
	// Name is catalog.database.table, or the folder of a table in no catalog.
	Name string
	// Catalog and ID are empty for a table in no catalog.
	Catalog string
	ID      table.Identifier
	Table   table.Handle
	// Neighbours is nil where no catalog is configured.
	Neighbours table.Neighbours
}

// TotalSize sums the sizes of files.
func TotalSize(files []*table.File) int64 {
	var size int64
	for _, file := range files {
		size += file.Size
	}
	return size
}

// SnapshotID is a snapshot's id as results give it: text, or nil if there is no snapshot.
func SnapshotID(snapshot *table.Snapshot) *string {
	if snapshot == nil {
		return nil
	}
	return new(strconv.FormatInt(snapshot.ID, 10))
}
