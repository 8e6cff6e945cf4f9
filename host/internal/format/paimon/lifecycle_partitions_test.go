package paimon

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/javatime"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
)

// newDatedFixture has the rows 1 and 2 in two old partitions, and 3 in one that is yet to come.
func newDatedFixture(t *testing.T, options map[string]string) *fixture {
	all := map[string]string{"partition.expiration-time": "1 d"}
	maps.Copy(all, options)
	f := newFixture(t, all)
	must(0, f.writer.Append(t.Context(), [][][]schema.Value{{{int64(1), "2020-01-01"}}, {{int64(2), "2020-01-02"}}, {{int64(3), "2999-01-01"}}}))
	return f
}

func (f *fixture) planPartitionExpiry(now time.Time, zone *time.Location) (table.PartitionExpiry, error) {
	return f.table.PlanPartitionExpiry(f.Context(), table.PartitionExpiryOptions{Now: now, Zone: zone})
}

func (f *fixture) expirePartitions() (done table.DroppedPartitions, _ error) {
	plan, err := f.planPartitionExpiry(time.Now(), nil)
	if err != nil || len(plan.Batches()) == 0 {
		return done, err
	}
	return plan.Drop(f.Context(), plan.Batches()[0], table.Origin{})
}

func TestPartitionsNeverExpireEarly(t *testing.T) {
	f := newDatedFixture(t, nil)
	due := time.Date(2020, 1, 2, 0, 0, 0, 0, time.UTC) // for the first partition, in UTC
	for zone, at := range map[*time.Location]time.Time{
		nil: due.Add(12 * time.Hour), time.UTC: due, must(javatime.ParseZone("Asia/Shanghai")): due.Add(-8 * time.Hour),
	} {
		before, after := must(f.planPartitionExpiry(at, zone)).Batches(), must(f.planPartitionExpiry(at.Add(time.Millisecond), zone)).Batches()
		if len(before) != 0 || len(after) != 1 || len(after[0]) != 1 {
			t.Errorf("in %v, %v expire at %v and %v just after; want none and one", zone, before, at, after)
		}
	}
}

func TestOurOwnCompactionIsDatedInUTC(t *testing.T) {
	f := newFixture(t, map[string]string{"partition.expiration-time": "1 h", "partition.expiration-strategy": "update-time"}, 1, 2)
	must(f.rewrite(2).commit())
	east := must(javatime.ParseZone("+08:00"))
	if soon := must(f.planPartitionExpiry(time.Now(), east)).Batches(); len(soon) != 0 {
		t.Errorf("a partition that was just compacted has expired: %s", soon[0][0].Reason)
	}
	if later := must(f.planPartitionExpiry(time.Now().Add(61*time.Minute), east)).Batches(); len(later) != 1 {
		t.Error("the partition has not expired after its time")
	}
}

func TestLateDataSavesItsPartition(t *testing.T) {
	for partition, want := range map[string][]int64{"2020-01-01": {1, 4, 3}, "2999-01-01": {3, 4}} {
		f := newDatedFixture(t, nil)
		f.faults.Before(1, storetest.WriteIfAbsent, meta.SnapshotPrefix, func(storetest.Call) error {
			return f.writer.Append(t.Context(), [][][]schema.Value{{{int64(4), partition}}})
		})
		done := must(f.expirePartitions())
		f.wantIDs(want...)
		if changed := len(want) - 2; len(done.Changed) != changed || len(done.Dropped) != 2-changed {
			t.Errorf("after a write to %s: %+v", partition, done)
		}
		if totals, _ := f.head().Totals(); totals.Files != int64(len(want)) || *f.head().TotalRecordCount != int64(len(want)) {
			t.Errorf("the snapshot is %s", f.head().Raw)
		}
	}
}

func TestALongerTimeToLiveStopsTheDrop(t *testing.T) {
	f := newDatedFixture(t, nil)
	plan := must(f.planPartitionExpiry(time.Now(), nil))
	f.editJSON("schema/schema-0", "schema/schema-1", map[string]any{"id": 1, "options": map[string]string{"partition.expiration-time": "9999 d"}})
	before := f.files()
	if _, err := plan.Drop(t.Context(), plan.Batches()[0], table.Origin{}); fault.ClassOf(err) != fault.Conflict || !slices.Equal(before, f.files()) {
		t.Fatalf("got %v and the files %v, want a conflict and %v", err, f.files(), before)
	}
}

func TestPartitionExpirySurvivesEachFailingCall(t *testing.T) {
	clean := newDatedFixture(t, nil)
	must(clean.expirePartitions())
	for n, call := range clean.faults.Calls() {
		for _, inject := range []func(*storetest.Faulty, int, storetest.Op, string){(*storetest.Faulty).FailAt, (*storetest.Faulty).LoseReplyAt} {
			f := newDatedFixture(t, nil)
			before := f.files()
			inject(f.faults, n+1, storetest.Any, "")
			if _, err := f.expirePartitions(); err == nil {
				f.wantIDs(3)
			} else if fault.ClassOf(err) != fault.Unknown && !slices.Equal(before, f.files()) {
				t.Fatalf("failing %v left %v", call, f.files())
			}
			must(f.rival().expirePartitions())
			f.wantIDs(3)
			if after := f.files(); f.head().ID != 2 || slices.ContainsFunc(before, func(path string) bool { return !slices.Contains(after, path) }) {
				t.Fatalf("failing %v led to snapshot %d and the files %v", call, f.head().ID, after)
			}
		}
	}
}

func TestLifecycleOptionsAreRefusedByName(t *testing.T) {
	for _, option := range []string{
		"partition.expiration-strategy=custom", "partition.timestamp-formatter=YYYY-ww", "partition.timestamp-formatter='open",
		"partition.expiration-time=soon", "partition.expiration-max-num=-1", "metastore.partitioned-table=true", "chain-table.enabled=true",
		"tag.callbacks=com.example.Notify", "metastore.tag-to-partition=dt", "tag.automatic-creation=sometimes", "tag.creation-period=weekly",
		"tag.creation-delay=1 d", "tag.num-retained-max=0", "tag.creation-period-duration=0", "tag.period-formatter=roman",
		"sink.process-time-zone=Local", "tag.default-time-retained=long",
	} {
		key, value, _ := strings.Cut(option, "=")
		options := map[string]string{"partition.expiration-time": "1 d", "tag.automatic-creation": "process-time"}
		options[key] = value
		f := newFixture(t, options)
		_, err := f.planPartitionExpiry(time.Now(), nil)
		if err == nil {
			_, err = f.table.PlanTags(t.Context(), "", time.Now())
		}
		if !strings.Contains(fmt.Sprint(err), key) {
			t.Errorf("%s: got %v", option, err)
		}
	}
}

func TestNothingExpiresWithoutATimeToLive(t *testing.T) {
	plan := must(newFixture(t, nil, 1).planPartitionExpiry(time.Now(), nil))
	if len(plan.Batches()) != 0 || plan.Spared()[0].Code != "no_time_to_live" {
		t.Fatalf("got %v, sparing %v", plan.Batches(), plan.Spared())
	}
}
