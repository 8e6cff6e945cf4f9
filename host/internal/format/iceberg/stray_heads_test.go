package iceberg

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"maintd/host/internal/format/iceberg/meta"
)

// forked commits twice from one version in a SQL catalog, which keeps the second. It
// returns the metadata of the first.
func forked(t *testing.T) (*fixture, *meta.Table) {
	f := newFixture(t, map[string]string{"write.metadata.previous-versions-max": "1"})
	db, _ := f.register()
	f.check(os.Remove(filepath.Join(f.dir, "metadata", "version-hint.text")))
	f.appender = appender{f.table()}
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
