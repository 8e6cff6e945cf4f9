package merge

import (
	"testing"

	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
)

func TestEqualityDeletesAllocateNothingForARow(t *testing.T) {
	const rows = 100_000
	data := writeAccounts(t, rows, 0, func(int) bool { return true })
	keys := writeAccounts(t, rows, 0, func(n int) bool { return n%2 == 0 })
	task := newTask(t, data)
	Plan{Deletes: &EqualityDeletes{
		Schema: accounts, Data: make([]Reach, 1), Files: []EqualityFile{{Input: keys[0], Fields: []int{1, 2}, Reach: Reach{Sequence: 1}}},
	}}.Install(&task)
	var kept int
	allocations := testing.AllocsPerRun(1, func() {
		must(0, newEngine().Read(t.Context(), task, nil, func(*rewrite.Workspace) (rewrite.Consumer, error) {
			kept = 0
			return func(batch *column.Batch) error { kept += batch.Rows; return nil }, nil
		}))
	})
	if kept != rows/2 || allocations > rows/25 {
		t.Errorf("%v allocations to keep %d of %d rows", allocations, kept, rows)
	}
}
