package paimon

import (
	"os"
	"slices"
	"testing"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
)

func TestAuditNamesEachKindOfDamageOnce(t *testing.T) {
	compaction := func(c cleaned) string { return c.table.ManifestLocation(c.scan().Manifests[2].Name) }
	for name, test := range map[string]struct {
		harm func(cleaned)
		want []string
	}{
		"none":              {func(cleaned) {}, nil},
		"a data file":       {func(c cleaned) { c.remove(c.dataFiles()[0]) }, []string{"missing_file"}},
		"a list":            {func(c cleaned) { c.remove(c.table.ManifestLocation(c.head().DeltaManifestList)) }, []string{"missing_file"}},
		"deletes":           {func(c cleaned) { c.remove(compaction(c)) }, []string{"missing_file"}},
		"a cut manifest":    {func(c cleaned) { must(0, os.Truncate(compaction(c), 100)) }, []string{"wrong_size"}},
		"a tag":             {func(c cleaned) { c.write("tag/tag-t", "{") }, []string{"unreadable_file"}},
		"a hole":            {func(c cleaned) { c.append(4); c.remove(c.path("snapshot/snapshot-4")) }, []string{"missing_file"}},
		"a repeated commit": {func(c cleaned) { entries := c.allEntries(); c.commitEntries(entries[len(entries)-1]) }, []string{"duplicate_entry"}},
		"a total": {func(c cleaned) {
			c.editJSON("snapshot/snapshot-4", "snapshot/snapshot-4", map[string]any{"totalRecordCount": 9})
		}, []string{"wrong_totals"}},
	} {
		t.Run(name, func(t *testing.T) {
			c := withTrash(newFixture(t, nil, 1, 2))
			must(c.rewrite(2).commit())
			c.append(3)
			must(c.expire(keepLast(2)))
			test.harm(c)
			c.wantDamage(test.want...)
		})
	}
}

func TestASnapshotThatExpiresDuringAnAuditIsNoDamage(t *testing.T) {
	c := withTrash(newFixture(t, nil, 1, 2))
	c.faults.Before(1, storetest.Read, c.main().ManifestLocation(must(c.main().ReadSnapshot(t.Context(), 1)).BaseManifestList), func(storetest.Call) error {
		_, err := withTrash(c.rival()).expire(keepLast(1))
		return err
	})
	must(0, c.table.Audit(t.Context(), func(table.Audited) error { return nil }, func(damage table.Damage) { t.Error(damage) }))
	c.wantNumbered("snapshot", 2)
}

func TestDropMissingCommitsOnlyWhatIsCertain(t *testing.T) {
	c := withTrash(newVectorFixture(t, 2))
	c.deleteRows(map[int][]uint64{0: {0}, 1: {0}})
	lost := c.scan().Units()[0].Files[0].Location
	if dropped := must(c.table.DropMissing(t.Context(), table.DropOptions{})); dropped.Committed {
		t.Fatal("a sound table got a snapshot")
	}
	c.faults.FailAt(1, storetest.Stat, lost)
	_, err := c.table.DropMissing(t.Context(), table.DropOptions{})
	c.wantError(err, fault.Failed, "injected")

	c.remove(lost)
	before := c.files()
	if dropped := must(c.table.DropMissing(t.Context(), table.DropOptions{DryRun: true})); dropped.Rows != 1 || !slices.Equal(before, c.files()) {
		t.Fatalf("a dry run gave %+v, or changed the table", dropped)
	}
	c.faults.Before(1, storetest.WriteIfAbsent, "snapshot-", func(storetest.Call) error { c.append(9); return nil })
	if dropped := must(c.table.DropMissing(t.Context(), table.DropOptions{})); dropped.SnapshotID != 5 || len(dropped.Files) != 1 || dropped.Rows != 1 {
		t.Fatalf("got %+v", dropped)
	}
	c.wantVisible(3, 9)
	must(c.expire(keepLast(1)))
	c.wantDamage()
}

func TestAMissingManifestOfDeletesIsNotDropped(t *testing.T) {
	c := withTrash(newFixture(t, nil, 1, 2))
	must(c.rewrite(2).commit())
	c.remove(c.table.ManifestLocation(c.scan().Manifests[2].Name))
	_, err := c.table.DropMissing(t.Context(), table.DropOptions{})
	c.wantError(err, fault.Unsupported, "2 deleted files would come back")

	c.remove(c.table.ManifestLocation(c.head().BaseManifestList))
	_, err = c.table.DropMissing(t.Context(), table.DropOptions{})
	c.wantError(err, fault.Failed, "roll back")
}
