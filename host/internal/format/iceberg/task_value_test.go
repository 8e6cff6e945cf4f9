package iceberg

import (
	"testing"

	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/table"
	"maintd/host/internal/table/tabletest"
)

func TestAWorkerNeedsOnlyItsTask(t *testing.T) {
	for name, version := range map[string]string{"position deletes": "2", "deletion vectors": "3"} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, map[string]string{"format-version": version})
			f.append("a", "a")
			f.deleteID(3)
			s := f.scan()
			c, unit := must(f.table().NewCompaction(f.Context(), s)), &s.Units()[0]
			part := table.Group{Unit: unit, Files: unit.Files, Sizes: rewrite.Sizes{Split: 1 << 20, Max: 2 << 20}}
			done := tabletest.RewriteElsewhere(t, f.handle, c, part)
			f.deleteID(5)
			f.check(f.commit(prepared{c, []table.Rewritten{done}}))
			f.expectIDs(1, 6)
		})
	}
}
