package managedcatalog

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
)

const toFirst = `{"instant": {"type": "snapshot", "snapshotId": 1}}`

func TestACommitIsWrittenOutWithItsUnknownKeysAndAnnounced(t *testing.T) {
	f, heard := newFixture(t, "table"), 0
	f.settings.OnCommit = func(id table.Identifier, _ string) { f.same(id, "db.t"); heard++ }
	f.same(strings.Contains(f.want(404, "GET "+tPath+"/snapshot", ""), `"SNAPSHOT"`), true)
	f.history("a", "b")
	f.same(f.commits(f.proposal(2, "a", "late")), false)
	for _, part := range []string{`"future":{"x":[1]}`, "9223372036854775807", `"numFiles":2`, `"totalFileSizeInBytes":200`} {
		f.same(strings.Contains(f.file("snapshot/snapshot-2"), part), true)
	}
	f.same([]any{f.file("snapshot/LATEST"), heard}, "[2 2]")
}

func TestARefusedCommitLeavesNoFile(t *testing.T) {
	f := newFixture(t, "table")
	f.history("a", "b")
	f.want(200, "POST "+tPath+"/rollback", toFirst)
	f.same(f.commits(f.proposal(2, "a", "c")), true)
	for _, stale := range []string{f.proposal(3, "b", "x"), f.proposal(3, "", "x"), f.proposal(4, "c", "x"), f.proposal(2, "c", "x")} {
		f.same(f.commits(stale), false)
	}
	good := f.proposal(3, "c", "x")
	f.want(404, "POST "+tPath+"/commit", strings.Replace(good, f.table.ID, "dropped", 1))
	f.want(400, "POST "+tPath+"/commit", strings.Replace(good, `"schemaId": 0`, `"schemaId": 1`, 1))
	f.want(400, "POST "+tPath+"/commit", `{"snapshot": null}`)
	f.want(400, "POST "+tPath+"/commit", `{}`)
	f.same(f.list("snapshot"), "[LATEST snapshot-1 snapshot-2]")
}

func TestRacingProcessesLoseNoCommit(t *testing.T) {
	f := newFixture(t, "table")
	f.history("first")
	var winners sync.Map
	var racers sync.WaitGroup
	for n := range 4 {
		racer := f.another()
		racers.Go(func() {
			for won := 0; won < 5; {
				head, uuid := racer.head("t"), fmt.Sprint(n, "-", won)
				if racer.commits(racer.proposal(int(head.ID)+1, head.UUID, uuid)) {
					winners.Store(uuid, head.ID+1)
					won++
				}
			}
		})
	}
	racers.Wait()
	for uuid, id := range winners.Range {
		f.same(must(parseSnapshot(f.file(fmt.Sprint("snapshot/snapshot-", id)))).UUID, uuid)
	}
	f.same([]any{*f.head("t").NumFiles, f.file("snapshot/LATEST")}, "[21 21]")
}

func TestAnotherProcessFinishesAChangeThatStorageInterrupted(t *testing.T) {
	for name, c := range map[string]struct{ call, body, dir, want, latest string }{
		"commit":   {"/commit", "", "snapshot", "[LATEST snapshot-1 snapshot-2 snapshot-3 snapshot-4]", "4"},
		"rollback": {"/rollback", toFirst, "snapshot", "[LATEST snapshot-1]", "1"},
		"alter":    {"", `{"changes": [{"action": "setOption", "key": "a", "value": "b"}]}`, "schema", "[schema-0 schema-1]", "3"},
		"branch":   {"/branches", `{"branch": "b"}`, "branch/branch-b/schema", "[schema-0]", "3"},
	} {
		for _, takesEffect := range []bool{false, true} {
			t.Run(fmt.Sprint(name, takesEffect), func(t *testing.T) {
				f := newFixture(t, "table")
				f.history("a", "b", "c")
				fail, body := f.files.FailAt, c.body
				if takesEffect {
					fail = f.files.LoseReplyAt
				}
				for _, op := range []storetest.Op{storetest.Write, storetest.WriteIfAbsent, storetest.Delete} {
					fail(storetest.Every, op, "")
				}
				if body == "" {
					body = f.proposal(4, "c", "d")
				}
				f.want(200, "POST "+tPath+c.call, body)
				f.want(500, "GET "+tPath, "")
				f.want(500, "GET "+tPath+"/snapshot", "")
				f.want(500, "POST "+tPath+"/commit", f.proposal(5, "d", "e"))

				f.same(f.another().head("t").ID, c.latest)
				f.same(f.list(c.dir), c.want)
				f.same(f.file("snapshot/LATEST"), c.latest)
				f.want(200, "GET "+tPath, "")
			})
		}
	}
}

func TestAFileWrittenAroundTheCatalogIsNeverReplaced(t *testing.T) {
	f := newFixture(t, "table")
	f.history("a")
	f.put("schema/schema-1", "theirs")
	f.want(400, "POST "+tPath, `{"changes": [{"action": "updateComment", "comment": "c"}]}`)
	f.files.Before(1, storetest.WriteIfAbsent, "snapshot-2", func(storetest.Call) error { f.put("snapshot/snapshot-2", "theirs"); return nil })
	f.want(500, "POST "+tPath+"/commit", f.proposal(2, "a", "b"))
	f.want(500, "GET "+tPath, "")
	f.want(200, "DELETE "+tPath, "")
	f.same(f.file("snapshot/snapshot-2")+f.file("schema/schema-1"), "theirstheirs")
}

func TestTotalsStayUnknownUnlessTheFoldIsExact(t *testing.T) {
	for name, edit := range map[string][]string{
		"no statistics":        {`"statistics"`, `"other"`, `"totalRecordCount": 20`, `"totalRecordCount": 10`},
		"rows do not add up":   {`"recordCount": 10`, `"recordCount": 9`},
		"fewer than no files":  {`"fileCount": 1`, `"fileCount": -2`},
		"a list that replaced": {`"statistics"`, `"statistics": [], "other"`, "APPEND", "OVERWRITE", `"totalRecordCount": 20`, `"totalRecordCount": 10`},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "table")
			f.history("a")
			f.same(f.commits(strings.NewReplacer(edit...).Replace(f.proposal(2, "a", "b"))), true)
			f.same(f.head("t").NumFiles, nil)
			f.same(f.commits(f.proposal(3, "b", "c")), true)
			f.same(f.head("t").NumFiles, nil)
			f.same(f.commits(strings.Replace(f.proposal(4, "c", "d"), `"future"`, `"numFiles": 7, "totalFileSizeInBytes": 70, "future"`, 1)), true)
			f.same(f.commits(f.proposal(5, "d", "e")), true)
			f.same([]int64{*f.head("t").NumFiles, *f.head("t").TotalFileSizeInBytes}, "[8 170]")
		})
	}
}

func TestRollbackRestoresAnExpiredSnapshotFromItsTag(t *testing.T) {
	f := newFixture(t, "table")
	f.history("a", "b", "c")
	f.put("tag/tag-old", strings.Replace(f.file("snapshot/snapshot-1"), "{", `{"tagTimeRetained": 5.0,`, 1))
	f.put("tag/tag-new", f.file("snapshot/snapshot-3"))
	f.put("changelog/changelog-2", f.file("snapshot/snapshot-2"))
	first := f.file("snapshot/snapshot-1")
	for _, name := range []string{"1", "2"} {
		f.same(f.files.Delete(t.Context(), f.table.Path+"/snapshot/snapshot-"+name), nil)
	}
	f.want(404, "POST "+tPath+"/rollback", `{"instant": {"type": "snapshot", "snapshotId": 2}}`)
	f.want(404, "POST "+tPath+"/rollback", `{"instant": {"type": "tag", "tagName": "../none"}}`)
	f.want(409, "POST "+tPath+"/rollback", `{"instant": {"type": "tag", "tagName": "old"}, "fromSnapshot": 2}`)
	f.want(200, "POST "+tPath+"/rollback", `{"instant": {"type": "tag", "tagName": "old"}, "fromSnapshot": 3}`)
	f.same([]any{f.list("snapshot"), f.list("tag"), f.list("changelog")}, "[[EARLIEST LATEST snapshot-1] [tag-old] []]")
	f.same(f.file("snapshot/snapshot-1"), first)
}

func TestABranchHasItsOwnHistoryUntilItIsForwarded(t *testing.T) {
	f := newFixture(t, "table")
	f.history("a", "b", "c")
	f.put("tag/tag-one", f.file("snapshot/snapshot-1"))
	f.want(404, "POST "+tPath+"/branches", `{"branch": "x", "fromTag": "none"}`)
	for _, name := range []string{"main", "12", "../x", ""} {
		f.want(400, "POST "+tPath+"/branches", fmt.Sprintf(`{"branch": %q}`, name))
	}
	f.want(200, "POST "+tPath+"/branches", `{"branch": "x", "fromTag": "one"}`)
	f.want(409, "POST "+tPath+"/branches", `{"branch": "x"}`)
	f.want(200, "POST "+tPath+"$branch_x/commit", f.proposal(2, "a", "x2"))
	f.same(f.head("t").UUID+f.head("t$branch_x").UUID, "cx2")
	f.want(200, "POST "+tPath+"/branches/x/forward", "{}")
	f.want(200, "DELETE "+tPath+"/branches/x", "")
	f.want(404, "GET "+tPath+"$branch_x", "")
	f.same([]any{f.head("t").UUID, f.list("snapshot"), f.list("branch"), f.list("tag")}, "[x2 [LATEST snapshot-1 snapshot-2] [] [tag-one]]")
}
