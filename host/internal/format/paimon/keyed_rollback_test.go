package paimon

import (
	"context"
	"slices"
	"testing"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/paimon/commit"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/table"
)

// restoration is Java's rollback_to_as_latest: a new snapshot whose base has the
// head's live files, and whose delta leads back to an earlier snapshot's.
type restoration struct {
	*addition
	live []manifest.Entry
}

func (r restoration) Amend(ctx context.Context, base *commit.Base, files *commit.MetadataFiles, _ *meta.Snapshot) error {
	data, meta, err := manifest.Encode(files.NewName("manifest-"), r.live, base.Schema.PartitionTypes(), "zstd")
	base.Manifests = []manifest.Meta{must(meta, err)}
	return files.WriteAt(ctx, files.Table.ManifestLocation(meta.Name), data)
}

// upgradeAndRestore moves the bucket's only file from level 0 to 5, and back.
func (f keyedFixture) upgradeAndRestore() {
	must(f.merge(1, 5).commit())
	entries := f.allEntries()
	written, upgraded := entries[len(entries)-3], entries[len(entries)-1]
	deleted := upgraded
	deleted.Kind = manifest.Delete
	change := restoration{&addition{added: []manifest.Entry{deleted, written}}, []manifest.Entry{upgraded}}
	must(commit.Run(f.Context(), f.main(), change, table.Origin{}))
	f.wantKeys(1, 2)
}

func TestAFileIsRewrittenRatherThanUpgradedToALevelThatItWasDeletedFrom(t *testing.T) {
	f := newKeyedFixture(t, nil)
	f.put(0, 1, 1, 2)
	f.upgradeAndRestore()

	must(f.merge(1, 5).commit())

	f.wantKeys(1, 2)
	if !slices.ContainsFunc(f.scan().Units(), func(u table.Unit) bool { return u.Files[0].Level == 5 }) {
		t.Error("the rows did not reach level 5")
	}
}

func TestAnUpgradeConflictsWithALaterDeleteAtItsLevel(t *testing.T) {
	f := newKeyedFixture(t, nil)
	f.put(0, 1, 1, 2)
	p := f.merge(1, 5)
	f.upgradeAndRestore()

	p.wantRefused(fault.Conflict, "from level 5")

	f.wantKeys(1, 2)
}
