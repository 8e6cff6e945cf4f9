package table

import (
	"context"
	"errors"
	"slices"
	"strings"

	"maintd/host/internal/base/fault"
)

// SupportReader tells which of a table's features maintd lacks.
type SupportReader interface {
	// Unsupported judges by the table's schema and properties, without a scan.
	Unsupported(ctx context.Context, branch string) (Unsupported, error)
}

// Unsupported has every reason for which jobs refuse a table.
type Unsupported struct {
	// Commits are the reasons against any commit, and Rewrites the further ones against compaction.
	Commits, Rewrites Reasons
}

// ForCompaction returns all the reasons.
func (u Unsupported) ForCompaction() Reasons { return slices.Concat(u.Commits, u.Rewrites) }

// Reasons gathers what is unsupported, so that a user learns all of it at once.
type Reasons []string

// Note adds the reasons of an error that Err returned, or else its text. It ignores nil.
func (r *Reasons) Note(err error) {
	if several, ok := errors.AsType[reasonsError](err); ok {
		*r = append(*r, several...)
	} else if err != nil && !slices.Contains(*r, err.Error()) {
		*r = append(*r, err.Error())
	}
}

// Notef adds a reason.
func (r *Reasons) Notef(format string, args ...any) { r.Note(fault.Unsupportedf(format, args...)) }

// Err returns one error of class fault.Unsupported, or nil if there is no reason.
func (r Reasons) Err() error {
	if len(r) == 0 {
		return nil
	}
	return fault.Unsupportedf("%w", reasonsError(r))
}

type reasonsError []string

func (e reasonsError) Error() string { return strings.Join(e, "; ") }
