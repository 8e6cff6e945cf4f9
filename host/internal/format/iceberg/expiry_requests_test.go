package iceberg

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"maintd/host/internal/store/storetest"
)

func (f *fixture) expectVersions(want ...string) {
	f.Helper()
	var got []string
	for _, name := range f.metadataFiles() {
		if version, ok := strings.CutSuffix(filepath.Base(name), ".metadata.json"); ok {
			got = append(got, version)
		}
	}
	if !slices.Equal(got, want) {
		f.Errorf("the metadata files are %q; want %q", got, want)
	}
}

func deletingAfterCommit() map[string]string {
	return map[string]string{"write.metadata.delete-after-commit.enabled": "true", "write.metadata.previous-versions-max": "2"}
}

func TestMetadataThatLeavesTheLogIsDeletedIfTheTableSaysSo(t *testing.T) {
	f := newFixture(t, deletingAfterCommit())
	f.expectVersions("v1", "v2", "v3")
	f.check(f.commit(f.prepare()))
	f.expectVersions("v2", "v3", "v4")
	f.expire(f.planExpiry(), 2)
	f.expectVersions("v3", "v4", "v5")
	f.expect(3)

	for key, value := range map[string]string{"write.metadata.delete-after-commit.enabled": "false", "gc.enabled": "false"} {
		properties := deletingAfterCommit()
		properties[key] = value
		f := newFixture(t, properties)
		f.check(f.commit(f.prepare()))
		f.expectVersions("v1", "v2", "v3", "v4")
	}
}

func TestDeleteAfterCommitSparesWhatOthersNeed(t *testing.T) {
	t.Run("the version that a stale hint names", func(t *testing.T) {
		f := newFixture(t, deletingAfterCommit())
		f.check(os.WriteFile(filepath.Join(f.dir, "metadata", "version-hint.text"), []byte("1"), 0o600))
		f.faulty.FailAt(storetest.Every, storetest.Write, "version-hint")
		f.check(f.commit(f.prepare()))
		f.expectVersions("v1", "v2", "v3", "v4")
	})
	t.Run("files that are not this table's metadata", func(t *testing.T) {
		f := newFixture(t, deletingAfterCommit())
		elsewhere := filepath.Join(t.TempDir(), "v1.metadata.json")
		f.check(os.WriteFile(elsewhere, nil, 0o600))
		spared := []string{elsewhere, f.metadata().Snapshots[0].ManifestList, f.metadata().File}
		f.edit(func(document object) {
			for _, file := range spared {
				document["metadata-log"] = slices.Insert(document["metadata-log"].([]any), 0, any(object{"timestamp-ms": 1, "metadata-file": file}))
			}
		})
		f.check(f.commit(f.prepare()))
		for _, file := range spared {
			must(os.Stat(file))
		}
		f.expectVersions("v2", "v3", "v4")
	})
	t.Run("the commit, if the delete fails", func(t *testing.T) {
		f := newFixture(t, deletingAfterCommit())
		f.faulty.FailAt(storetest.Every, storetest.Delete, "v1.metadata.json")
		f.check(f.commit(f.prepare()))
		f.expect(3)
	})
}

func TestSnapshotsAreRemovedByOneUpdateWhereTheServerTakesAList(t *testing.T) {
	for refusal, want := range map[int][]int{0: {1}, http.StatusBadRequest: {1, 3}, http.StatusInternalServerError: {1, 3}} {
		f := newFixture(t, nil)
		f.append("a")
		f.append("a")
		stub := &restStub{metadata: decodeJSON(f.metadata().Stored), tables: map[string][]string{"db": {"t"}}}
		var updates []int // how many remove snapshots, in each request
		r := f.behind(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			body := must(io.ReadAll(request.Body))
			request.Body = io.NopCloser(bytes.NewReader(body))
			count := bytes.Count(body, []byte("remove-snapshots"))
			if count > 0 {
				stub.with(func() { updates = append(updates, count) })
			}
			if count == 1 && refusal != 0 {
				sendJSON(w, refusal, object{"error": object{"type": "IllegalArgumentException", "code": refusal}})
				return
			}
			stub.ServeHTTP(w, request)
		}), "rest", map[string]string{})

		r.expire(r.planExpiry(), 3)
		if left := len(r.snapshotIDs()); !slices.Equal(updates, want) || left != 1 {
			t.Errorf("refusal %d: the requests had %v such updates, and left %d snapshots; want %v and 1", refusal, updates, left, want)
		}
	}
}
