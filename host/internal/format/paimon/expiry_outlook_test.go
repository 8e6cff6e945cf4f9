package paimon

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/table"
)

func (c cleaned) editSnapshot(id int64, changes map[string]any) {
	name := fmt.Sprint("snapshot/snapshot-", id)
	c.editJSON(name, name, changes)
}

func TestTheTablesLimitBoundsEachRun(t *testing.T) {
	c := withTrash(newFixture(t, map[string]string{"snapshot.expire.limit": "2"}, 1, 2, 3, 4, 5, 6))
	for _, want := range []struct{ expired, postponed int }{{2, 3}, {2, 1}, {1, 0}} {
		plan := must(c.expire(keepLast(1)))
		if postponed, _ := plan.(table.LimitedExpiry).Postponed(); len(plan.Snapshots()) != want.expired || postponed != want.postponed {
			t.Errorf("%d expired and %d are postponed; want %+v", len(plan.Snapshots()), postponed, want)
		}
		c.wantDamage()
	}
	c.wantNumbered("snapshot", 6)
	for _, bad := range []string{"0", "many"} {
		c.editJSON("schema/schema-0", "schema/schema-0", map[string]any{"options": map[string]string{"snapshot.expire.limit": bad}})
		_, err := c.table.PlanExpiry(t.Context(), keepLast(1))
		c.wantError(err, fault.Unsupported, "snapshot.expire.limit")
	}
}

func TestALimitLeavesNoGapAmongTheChangelogs(t *testing.T) {
	options := map[string]string{
		"snapshot.expire.limit": "2", "snapshot.num-retained.min": "1", "snapshot.num-retained.max": "1", "changelog.num-retained.max": "3",
	}
	c := withTrash(newFixture(t, options, 1, 2, 3, 4, 5, 6, 7, 8))
	for postponed := 1; postponed > 0; {
		postponed, _ = must(c.expire(keepLast(1))).(table.LimitedExpiry).Postponed()
		c.wantDamage()
	}
	c.wantNumbered("snapshot", 8)
	c.wantNumbered("changelog", 6, 7)
}

func TestOnlyAStreamThatWritesRowsHoldsExpiry(t *testing.T) {
	// The stream's commits are snapshots 2 on: a for an append, e for an empty one, c for a
	// compaction, each with its checkpoint. A batch job makes the others.
	for commits, oldestKept := range map[string]int64{
		"c1 c2":       6,
		"e1 c1 e2 c2": 6,
		"a1 a2":       3,
		"a1 c1":       2,
		"a1 c2 c3":    2,
		"a1 e2 c2":    2,
		"a1 e2":       3,
	} {
		c := withTrash(newFixture(t, nil, 1, 2, 3, 4, 5, 6))
		for i, commit := range strings.Fields(commits) {
			changes := map[string]any{"commitUser": "stream", "commitIdentifier": must(strconv.Atoi(commit[1:]))}
			if commit[0] == 'c' {
				changes["commitKind"] = meta.KindCompact
			}
			if commit[0] != 'a' {
				changes["deltaRecordCount"] = 0
			}
			c.editSnapshot(int64(i+2), changes)
		}
		// The second run must still know the writer for one.
		for run := range 2 {
			must(c.expire(keepLast(1)))
			if got := must(c.main().SnapshotIDs(t.Context()))[0]; got != oldestKept {
				t.Errorf("%s, run %d: the oldest snapshot is %d; want %d", commits, run+1, got, oldestKept)
			}
		}
	}
}

func TestTheOutlookIsEmptyExactlyWhenThePlanIs(t *testing.T) {
	const snapshots = 8
	c := withTrash(newFixture(t, nil, 1, 2, 3, 4, 5, 6, 7, 8))
	must(c.expire(keepLast(snapshots - 2)))
	now := time.Now()
	for id := int64(3); id <= snapshots; id++ {
		c.editSnapshot(id, map[string]any{"timeMillis": now.Add(time.Duration(id-snapshots) * time.Hour).UnixMilli()})
	}
	dice, empty := rand.New(rand.NewPCG(16, 2)), 0
	const cases = 300
	for range cases {
		least := 1 + dice.IntN(7)
		options := map[string]string{"snapshot.num-retained.min": strconv.Itoa(least)}
		if dice.IntN(2) == 0 {
			options["snapshot.num-retained.max"] = strconv.Itoa(least + dice.IntN(4))
		}
		if dice.IntN(2) == 0 {
			options["snapshot.time-retained"] = fmt.Sprint(dice.IntN(7), " h")
		}
		asked := table.Retention{Now: now, CountIsMinimum: dice.IntN(2) == 0, AgeIsMinimum: dice.IntN(2) == 0}
		if dice.IntN(3) == 0 {
			asked.RetainLast = new(1 + dice.IntN(7))
		}
		if dice.IntN(3) == 0 {
			asked.OlderThan = new(time.Duration(dice.IntN(7)) * time.Hour)
		}
		c.editJSON("schema/schema-0", "schema/schema-0", map[string]any{"options": options})
		hint := []string{"3", "3", "1", "99", "", "garbage"}[dice.IntN(6)]
		must(0, os.WriteFile(c.path("snapshot/EARLIEST"), []byte(hint), 0o644))

		outlook, plan := must(c.table.ExpiryOutlook(t.Context(), asked)), c.plan(asked)
		if outlook.IsEmpty != plan.IsEmpty() || (outlook.NotDue != "") != plan.IsEmpty() {
			t.Fatalf("%v, %+v, EARLIEST %q: the outlook is %+v; the plan expires %d", options, asked, hint, outlook, len(plan.Snapshots()))
		}
		if outlook.IsEmpty {
			empty++
		}
		if count, _, err := c.table.Retained(t.Context(), ""); count != snapshots-2 || err != nil {
			t.Fatalf("EARLIEST %q: %d snapshots are retained (%v); want %d", hint, count, err, snapshots-2)
		}
	}
	if empty < cases/10 || empty > cases*9/10 {
		t.Errorf("%d of %d plans were empty; want a mixture", empty, cases)
	}
}

func TestTheOutlookSeesBranchesAndOldConsumers(t *testing.T) {
	c := withTrash(newFixture(t, map[string]string{"consumer.expiration-time": "1 h"}, 1, 2, 3))
	expect := func(with string, isEmpty bool) {
		t.Helper()
		if got := must(c.table.ExpiryOutlook(t.Context(), table.Retention{Now: time.Now()})); got.IsEmpty != isEmpty {
			t.Errorf("with %s, the outlook is %+v; want it empty: %t", with, got, isEmpty)
		}
	}
	c.write("consumer/consumer-c", `{"nextSnapshot": 2}`)
	expect("a live consumer", true)
	must(0, os.Chtimes(c.path("consumer/consumer-c"), time.Time{}, time.Now().Add(-2*time.Hour)))
	expect("an old consumer", false)
	c.remove(c.path("consumer/consumer-c"))

	for _, name := range []string{"schema/schema-0", "snapshot/snapshot-2", "snapshot/snapshot-3"} {
		c.copyFile(name, "branch/branch-b/"+name)
	}
	expect("a branch like main", true)
	const schema = "branch/branch-b/schema/schema-0"
	c.editJSON(schema, schema, map[string]any{"options": map[string]string{"snapshot.num-retained.min": "1", "snapshot.num-retained.max": "1"}})
	expect("a branch that keeps less", false)
}
