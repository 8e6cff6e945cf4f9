package erasure

import (
	"fmt"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/merge/keyed"
	"maintd/host/internal/format/paimon/scan"
	"maintd/host/internal/format/paimon/tableschema"
)

// rules is what a table's schema says about which of its records are deleted.
type rules struct {
	IsKeyed, HasVectors, HasEvolution bool
	// KeepsFirst says that a newer record of a key never replaces an older one.
	KeepsFirst         bool
	IgnoresRetractions bool
	// Postpones says that a file which looks new may have been made from older, postponed ones.
	Postpones bool
	// Columns describes the key and the time of a record, of which bounds are stored.
	Columns string
}

func rulesOf(s *scan.Scan) rules {
	current := s.Schemas.Current
	if len(current.PrimaryKeys) == 0 {
		return rules{HasVectors: s.Mode.Vectors, HasEvolution: s.Mode.Evolution}
	}
	columns := scan.SortKey(current)
	if s.Expiry != nil {
		columns = append(columns, current.Columns[current.Positions[s.Expiry.Column]])
	}
	return rules{
		IsKeyed: true, HasVectors: s.Mode.Vectors,
		KeepsFirst:         current.Options.Word("merge-engine", "") == string(keyed.FirstRow),
		IgnoresRetractions: scan.IgnoresRetractions(current.Options),
		Postpones:          current.Options.Word("bucket", "") == "-2",
		Columns:            fmt.Sprint(scan.IDsOf(columns), tableschema.TypesOf(columns)),
	}
}

func keyTypes(s *scan.Scan) []schema.Type {
	return tableschema.TypesOf(scan.SortKey(s.Schemas.Current))
}
