package paimon

import (
	"fmt"
	"os"
	"reflect"
	"testing"
)

func TestAHandleThatHasCountedChangedRowsAgreesWithANewOne(t *testing.T) {
	f := newFixture(t, nil, 1)
	must(0, os.MkdirAll(f.path("statistics"), 0o700))
	must(0, os.WriteFile(f.path("statistics/stat-1"), []byte(`{"snapshotId": 1, "schemaId": 0, "colStats": {}}`), 0o600))
	f.editJSON("snapshot/snapshot-1", "snapshot/snapshot-1", map[string]any{"statistics": "stat-1"})
	appendAndExpect := func(rows int64, ids ...int64) {
		t.Helper()
		f.append(ids...)
		head := fmt.Sprint("snapshot/snapshot-", f.head().ID)
		f.editJSON(head, head, map[string]any{"statistics": "stat-1"})
		got, want := must(f.table.Statistics(t.Context(), "")), must(f.rival().table.Statistics(t.Context(), ""))
		if !reflect.DeepEqual(got, want) || got.RowsBehind != rows {
			t.Errorf("got %+v, and a new handle %+v; want %d rows behind", got, want, rows)
		}
	}
	appendAndExpect(0, 2) // It stands for the snapshot that publishes them.
	appendAndExpect(2, 3)
	appendAndExpect(3, 4)

	must(0, os.Remove(f.path("snapshot/snapshot-4"))) // a rollback, after which the id is used again
	appendAndExpect(4, 5, 6)
}
