package table

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Namespaces tells a catalog where to look for tables. It reports whether a wanted
// table may lie in a namespace, or in one below it.
type Namespaces func(namespace string) bool

// AllNamespaces asks for the whole catalog.
func AllNamespaces(string) bool { return true }

// Keep removes the tables of the namespaces that are not wanted.
func (wanted Namespaces) Keep(ids []Identifier) []Identifier {
	return slices.DeleteFunc(ids, func(id Identifier) bool { return !wanted(id.Database) })
}

// Denial is a part of a catalog that the account may not list.
type Denial struct {
	// Name is a namespace. In a filesystem catalog it may be a table's folder too.
	Name string
	Err  error
}

// Hides reports whether the denial may have kept a table out of a listing.
func (d Denial) Hides(id Identifier) bool { return strings.HasPrefix(id.String()+".", d.Name+".") }

// PartialError comes with a listing that lacks what the account may not list.
// It is an error so that no caller takes such a listing for the whole by accident.
type PartialError struct {
	Denials []Denial // sorted by name, and never empty
}

func (e *PartialError) Error() string {
	first := e.Denials[0]
	if len(e.Denials) == 1 {
		return fmt.Sprintf("the account may not list %q: %v", first.Name, first.Err)
	}
	return fmt.Sprintf("the account may not list %d namespaces, such as %q: %v", len(e.Denials), first.Name, first.Err)
}

// Partial returns the error for a listing that met these denials, or nil if it met none.
func Partial(denials []Denial) error {
	if len(denials) == 0 {
		return nil
	}
	slices.SortFunc(denials, func(a, b Denial) int { return strings.Compare(a.Name, b.Name) })
	return &PartialError{denials}
}

// Denials takes a listing's error apart, for a caller that can do with a part of the
// tables. It returns any other error as it is.
func Denials(err error) ([]Denial, error) {
	if partial, ok := errors.AsType[*PartialError](err); ok {
		return partial.Denials, nil
	}
	return nil, err
}
