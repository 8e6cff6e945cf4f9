package paimon

import (
	"testing"

	"maintd/host/internal/base/fault"
)

func TestANameWithASlashStopsTheCleanUp(t *testing.T) {
	for name, copies := range map[string]map[string]string{
		"release/1.0": {"tag/tag-release/1.0": "snapshot/snapshot-1"},
		"team/a/b":    {"consumer/consumer-team/a/b": "snapshot/snapshot-1"},
		"feature/x":   {"branch/branch-feature/x/schema/schema-0": "schema/schema-0", "branch/branch-feature/x/snapshot/snapshot-1": "snapshot/snapshot-1"},
	} {
		t.Run(name, func(t *testing.T) {
			c := withTrash(newFixture(t, nil, 1, 2))
			c.write("tag/tag-success-file/a_SUCCESS", "")
			for to, from := range copies {
				c.copyFile(from, to)
			}
			_, err := c.table.PlanExpiry(t.Context(), keepLast(1))
			c.wantError(err, fault.Unsupported, name)

			// Dropping it leaves empty folders.
			for to := range copies {
				c.remove(c.path(to))
			}
			c.plan(keepLast(1))
		})
	}
}
