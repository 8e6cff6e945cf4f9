package trash

import (
	"fmt"
	"strings"

	"maintd/host/internal/job/reach"
	"maintd/host/internal/store"
)

// Placement says where in a table's folder a run is kept. There are so few that every
// job looks in all of them, and needs no setting to find a run.
type Placement int

const (
	// InTable is at the top of the table's folder.
	InTable Placement = iota
	// InData is below data/, for storage that takes writes only in Iceberg's own folders.
	InData
)

var placements = []Placement{InTable, InData}

// UnmarshalText reads the value of the option trash-in.
func (p *Placement) UnmarshalText(name []byte) error {
	switch string(name) {
	case "table":
		*p = InTable
	case "data":
		*p = InData
	default:
		return fmt.Errorf(`%q is neither "table" nor "data"`, name)
	}
	return nil
}

// folder returns the trash of a root.
func (p Placement) folder(root string) string {
	if p == InData {
		return store.Join(root, "data", reach.TrashFolder)
	}
	return store.Join(root, reach.TrashFolder)
}

// fileName has no dots below data/, where a SeaweedFS table bucket allows no other
// extensions than those of data files.
func (p Placement) fileName(name string) string {
	if p == InData {
		return strings.ReplaceAll(name, ".", "-")
	}
	return name
}

func (p Placement) record(home, id string) string {
	return store.Join(p.folder(home), p.fileName("_"+id+".json"))
}
