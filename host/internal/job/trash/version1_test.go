package trash

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"maintd/host/internal/job/reach"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

func TestARunOfVersion1CanBeRestoredAndPurged(t *testing.T) {
	const id = "20261010T031500Z-k3qzv7ab"
	ctx, files, home := t.Context(), store.New(nil), t.TempDir()
	var list bytes.Buffer
	packer := gzip.NewWriter(&list)
	_, err := packer.Write([]byte(`[{"path":"data/a.parquet","size":4,"kind":"data"}]`))
	err = errors.Join(err, packer.Close())
	for name, content := range map[string]string{
		".json": `{"version": 1, "id": "` + id + `", "job": "orphans", "table": "t", "roots": ["/old/place"], "parts": 1, "grace_ms": 0,
			"started": "2026-10-10T03:15:00Z", "finished": "2026-10-10T03:15:01Z", "purge_after": "2026-10-10T03:15:01Z",
			"snapshots": 0, "files": 1, "bytes": 4}`,
		".due-20261010T031501Z":               "",
		"/0.json.gz":                          list.String(),
		"/0/e235da3d07dd0f64a8477789cf0ef938": "rows",
	} {
		err = errors.Join(err, files.Write(ctx, filepath.Join(home, "_maintd-trash", "_"+id+name), []byte(content)))
	}
	if err != nil {
		t.Fatal(err)
	}

	run, err := Open(files, reach.NewRoots([]table.Root{{Location: home}}), 1).Load(ctx, id)
	if err != nil {
		t.Fatal(err)
	}
	err = errors.Join(run.PutBack(ctx, func(Item) bool { return true }, func(Item) {}), run.Purge(ctx, &Tally{}))
	back, _ := os.ReadFile(filepath.Join(home, "data", "a.parquet"))
	left, _ := os.ReadDir(home)
	if err != nil || string(back) != "rows" || len(left) != 1 {
		t.Errorf("got %v, the content %q and the folders %v; want the file back and no trash", err, back, left)
	}
}
