package iceberg

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/uuid"

	"maintd/host/internal/format/iceberg/meta"
)

// forked commits twice from one version in a SQL catalog, which keeps the second. It
// returns the metadata of the first.
func forked(t *testing.T) (*fixture, *meta.Table) {
	f := newFixture(t, map[string]string{"write.metadata.previous-versions-max": "1"})
	db, _ := f.register()
	f.check(os.Remove(filepath.Join(f.dir, "metadata", "version-hint.text")))
	f.appender = appender{f.cleanable()}
	base := f.metadata().File
	f.append("other")
	other := f.metadata()
	must(db.ExecContext(t.Context(), "UPDATE iceberg_tables SET metadata_location = ?", base))
	f.append("a")
	return f, other
}

func TestAHistoryThatTheCatalogDoesNotKnowKeepsItsFiles(t *testing.T) {
	for name, c := range map[string]struct {
		engine string
		after  func(*fixture, *meta.Table)
		kept   bool
	}{
		"a whole commit": {"spark", func(*fixture, *meta.Table) {}, true},
		"a lost race, whose writer deleted its list": {"spark", func(f *fixture, other *meta.Table) {
			f.check(os.Remove(other.Head(meta.MainBranch).ManifestList))
		}, false},
		"a lost race, whose snapshot a server then committed": {"spark", func(f *fixture, other *meta.Table) {
			retried := must(meta.Read(f.Context(), f.plain, must(filepath.Glob(f.dir + "/metadata/00001-*"))[0]))
			document := decodeJSON(retried.Stored)
			document["snapshots"] = append(document["snapshots"].([]any), snapshotIn(decodeJSON(other.Stored), 2))
			f.check(os.WriteFile(retried.File, must(json.Marshal(document)), 0o600))
		}, false},
		"an ALTER TABLE": {"maintd", func(f *fixture, other *meta.Table) {
			document := decodeJSON(must(os.ReadFile(other.File)))
			document["properties"].(object)["owner"] = "another team"
			f.check(os.WriteFile(other.File, must(json.Marshal(document)), 0o600))
		}, true},
		"a commit of maintd that was killed": {"maintd", func(*fixture, *meta.Table) {}, false},
	} {
		t.Run(name, func(t *testing.T) {
			f, other := forked(t)
			document := decodeJSON(other.Stored)
			snapshotIn(document, 2)["summary"].(object)["engine-name"] = c.engine
			f.check(os.WriteFile(other.File, must(json.Marshal(document)), 0o600))
			for range 3 { // past the end of the log
				f.append("a")
			}
			c.after(f, other)

			if _, kept := f.reached()[other.File]; kept != c.kept {
				t.Errorf("the metadata file is kept: %t, want %t", kept, c.kept)
			}
		})
	}
}

func TestOnlyAForkMakesOldVersionsSuspects(t *testing.T) {
	for _, c := range []struct {
		versions, want []int
	}{
		{[]int{1, 2, 3, 7, 8}, nil},
		{[]int{1, 2, 2, 3, 4, 7}, []int{2, 2, 4}},
	} {
		var listed []folderEntry
		for _, version := range c.versions {
			listed = append(listed, folderEntry{})
			listed[len(listed)-1].Name = fmt.Sprintf("%05d-%s.metadata.json", version, uuid.New())
		}
		current := &meta.Table{File: fmt.Sprintf("00020-%s.metadata.json", uuid.New())}
		var got []int
		for _, suspect := range newVersionIndex(listed, current).suspects(current) {
			got = append(got, int(suspect.Name[4]-'0'))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("of the versions %v, the suspects are %v, want %v", c.versions, got, c.want)
		}
	}
}
