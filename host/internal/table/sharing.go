package table

import "context"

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

// StrayHead is the kind of a metadata file that may be current in a catalog which is not
// configured. A walk visits all that it refers to.
const StrayHead FileKind = "metadata of an unknown history"
