package paimon

import (
	"errors"
	"fmt"
	"slices"

	"maintd/host/internal/rewrite"
	"maintd/host/internal/schema"
	"maintd/host/internal/table"
)

var _, _ table.Portable = (*appendCompaction)(nil), (*keyedCompaction)(nil)

// Basis names the manifest lists, since after a rollback an id is another snapshot's.
func (c *appendCompaction) Basis() string {
	s := c.scan.snapshot
	return fmt.Sprint("schema ", c.scan.schemas.current.ID, ", ", s.BaseManifestList, ", ", s.DeltaManifestList)
}

func (*appendCompaction) Detach(rewrite.Output) []schema.Value         { return nil }
func (*appendCompaction) Attach(*rewrite.Output, []schema.Value) error { return nil }

func (c *keyedCompaction) Basis() string { return c.plain.Basis() }

func (*keyedCompaction) Detach(output rewrite.Output) []schema.Value {
	seen := output.Observer.(*keyObserver)
	return slices.Concat([]schema.Value{seen.retractions}, seen.first, seen.last)
}

func (c *keyedCompaction) Attach(output *rewrite.Output, detached []schema.Value) error {
	width := len(c.rules.Key)
	if len(detached) != 1+2*width {
		return errors.New("its keys do not fit the table's")
	}
	retractions, _ := detached[0].(int64)
	output.Observer = &keyObserver{retractions: retractions, first: detached[1 : 1+width], last: detached[1+width:]}
	return nil
}
