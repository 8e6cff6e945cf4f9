package cleanup

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

func TestAWholeFileIsToldFromItsWrongRecord(t *testing.T) {
	for name, c := range map[string]struct {
		deep, isCut bool
		bytes, rows int64 // by which the record is off
		code, words string
	}{
		"rows":       {true, false, 0, 1, "wrong_row_count", "the file itself reads well, and the metadata is wrong"},
		"size":       {false, false, 9, 0, "wrong_size", "its footer is whole, so the metadata is wrong"},
		"size, deep": {true, false, -9, 0, "wrong_size", "the file itself reads well, so the metadata is wrong"},
		"both":       {true, false, 9, 1, "wrong_size", "or describes another file"},
		"cut":        {false, true, 0, 0, "wrong_size", "cannot read it"},
		"cut, deep":  {true, true, 0, 0, "wrong_size", "cannot read it"},
	} {
		files, location := store.New(nil), filepath.Join(t.TempDir(), "1.parquet")
		task := rewrite.Task{
			Schema:  schema.Schema{{ID: 1, Name: "id", Type: schema.Type{Kind: schema.Int64}}},
			Dialect: rewrite.Dialect{RootName: "table"}, Writer: rewrite.WriterSettings{Codec: "zstd"},
			Locate: func(int) string { return location },
		}
		written, err := rewrite.WriteRows(t.Context(), files, task, [][]schema.Value{{int64(1)}})
		if err == nil && c.isCut {
			err = os.Truncate(location, written[0].Size/2)
		}
		if err != nil {
			t.Fatal(err)
		}
		check := &checker{files: files, budget: budget.New(256 << 20), readers: make(chan struct{}, 1), reported: map[Damage]bool{}}
		check.result.Deep = c.deep

		err = check.inspect(t.Context(), table.Audited{
			Reference: table.Reference{Location: location, Size: written[0].Size + c.bytes}, Parquet: true, Rows: 1 + c.rows,
		})

		found := check.result.Damage
		if err != nil || len(found) != 1 || found[0].Code != c.code || !strings.Contains(found[0].Detail, c.words) ||
			strings.Contains(found[0].Detail, keepIt) == c.isCut {
			t.Errorf("%s: got %+v, %v", name, found, err)
		}
	}
}
