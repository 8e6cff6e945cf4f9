package catalogs

import (
	"context"
	"slices"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/table"
)

// Listing is what the account can see of a catalog.
type Listing struct {
	Tables  []table.Identifier
	Denials []table.Denial
}

// Hides reports whether a table may exist though the listing lacks it.
func (l Listing) Hides(id table.Identifier) bool {
	return slices.ContainsFunc(l.Denials, func(denial table.Denial) bool { return denial.Hides(id) })
}

// List lists a catalog's wanted namespaces, and skips those that the account may not
// list. The named tables, each catalog.database.table, are looked for there one by one.
func (s *Set) List(ctx context.Context, name string, wanted table.Namespaces, named []string) (Listing, error) {
	catalog, err := s.Open(ctx, name)
	if err != nil {
		return Listing{}, err
	}
	var listing Listing
	listing.Tables, err = catalog.Tables(ctx, wanted)
	listing.Denials, err = table.Denials(err)
	if err != nil {
		return Listing{}, err
	}
	for _, reference := range named {
		rest, inCatalog := strings.CutPrefix(reference, name+".")
		dot := strings.LastIndexByte(rest, '.')
		if !inCatalog || dot < 0 {
			continue
		}
		id := table.Identifier{Database: rest[:dot], Table: rest[dot+1:]}
		if !listing.Hides(id) || slices.Contains(listing.Tables, id) {
			continue
		}
		// Only "there is no such table" leaves it out. Any other failure is the table's own.
		if _, err := catalog.Load(ctx, id); err == nil || fault.ClassOf(err) != fault.Usage {
			listing.Tables = append(listing.Tables, id)
		}
	}
	return listing, nil
}
