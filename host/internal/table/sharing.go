package table

import (
	"context"
	"fmt"
)

// Footprint is enough of a table to tell whether it can have files in common with another.
type Footprint struct {
	// Lineage is equal for a table, its other names and its copies. It is empty if unknown.
	Lineage string
	Home    string
	// Folders are where else its properties have it write.
	Folders []string
	// Relocatable is set if its metadata names the files in Home by relative paths. A copy
	// of Home is then a table like any other, which shares just the files in Folders.
	Relocatable bool
}

// Neighbours finds the other tables that the configured catalogs have.
type Neighbours interface {
	// Find opens those of a table's format whose footprint is wanted.
	Find(ctx context.Context, wanted func(Footprint) bool) ([]Neighbour, error)
	// InCatalog reports whether a catalog has the table itself.
	InCatalog() bool
}

// Neighbour is another table.
type Neighbour struct {
	Name string
	Cleanable
}

// Incomplete is a metadata file that decodes, but lacks entries by the table's own account.
type Incomplete struct {
	Location, Detail string
}

func (e *Incomplete) Error() string {
	return fmt.Sprintf("%s is incomplete: %s; bring the file back from a backup, or roll the table back to before it. "+
		"If the table is right as it reads now, `maintd check --drop-missing --accept-loss` makes its metadata agree, and `maintd expire` can then remove the older snapshots", e.Location, e.Detail)
}

// Damage is the finding as a check reports it.
func (e *Incomplete) Damage() Damage {
	return Damage{Code: "incomplete_file", Location: e.Location, Detail: e.Detail}
}
