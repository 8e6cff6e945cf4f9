package commit

import (
	"context"
	"slices"

	"maintd/host/internal/format/iceberg/manifest"
)

// Append is the operation that adds data files. It conflicts with nothing.
type Append struct {
	Files   []manifest.DataFile
	Changes Summary
	added   []*manifest.File
}

// Summary implements Operation.
func (op *Append) Summary() Summary { return op.Changes }

// Apply implements Operation.
func (op *Append) Apply(ctx context.Context, a *Attempt) (_ []*manifest.File, err error) {
	if op.added == nil {
		op.added, err = a.AddFiles(ctx, op.Files, manifest.InheritSequence)
	}
	return slices.Concat(op.added, a.List.Live()), err
}
