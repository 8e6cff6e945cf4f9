package meta

import (
	"strings"
	"testing"

	"maintd/host/internal/table"
)

func TestAnUpsertIsStreamedWhoeverWritesIt(t *testing.T) {
	for keys, want := range map[string]table.CommitKind{
		"added-equality-delete-files":                                         table.Streamed,
		"added-equality-delete-files added-data-files added-position-deletes": table.Streamed,
		"added-equality-delete-files added-position-deletes":                  table.BatchChange,
		"added-equality-delete-files added-data-files deleted-data-files":     table.BatchChange,
		"added-equality-delete-files added-data-files removed-delete-files":   table.BatchChange,
		"added-data-files added-position-deletes":                             table.BatchChange,
	} {
		s := &Snapshot{Summary: map[string]string{"operation": "overwrite"}}
		for key := range strings.FieldsSeq(keys) {
			s.Summary[key] = "1"
		}
		if got := s.commitKind(); got != want {
			t.Errorf("a commit with %s is of kind %d, want %d", keys, got, want)
		}
	}
}
