package paimon

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	hms "github.com/beltran/gohive/hive_metastore"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/client/hive/hivetest"
	"maintd/host/internal/table"
)

// newListedFixture is a dated fixture whose partitions a metastore has listed just now.
func newListedFixture(t *testing.T, options map[string]string) (*fixture, *hivetest.Server) {
	all := map[string]string{"metastore.partitioned-table": "true"}
	maps.Copy(all, options)
	f := newDatedFixture(t, all)
	server := f.throughHive(nil)
	server.PartitionBy("t", "part")
	for _, value := range []string{"2020-01-01", "2020-01-02", "2999-01-01"} {
		server.PutPartition(value, time.Now())
	}
	return f, server
}

// dropExpired stops where a crash could: after the commit, and before the metastore hears of it.
func (f *fixture) dropExpired() table.PartitionExpiry {
	plan := must(f.planPartitionExpiry(time.Now(), nil))
	for _, batch := range plan.Batches() {
		must(plan.Drop(f.Context(), batch, table.Origin{}))
	}
	return plan
}

func wantListed(t *testing.T, server *hivetest.Server, want ...string) {
	t.Helper()
	if got := server.Partitions(); !slices.Equal(got, want) {
		t.Errorf("the metastore lists %q, want %q", got, want)
	}
}

func TestALaterRunRepairsTheMetastoreWhicheverRequestFailed(t *testing.T) {
	for _, method := range []string{"get_partition_names", "drop_partition", "add_partitions_req"} {
		for _, lose := range []hivetest.Fault{hivetest.LoseRequest, hivetest.LoseReply} {
			f, server := newListedFixture(t, nil)
			server.PutPartition("2020-01-01.done", time.Now())
			plan := f.dropExpired()
			must(0, f.writer.Append(t.Context(), [][][]schema.Value{{{int64(4), "2999-01-02"}}}))
			var outage hivetest.Fault
			outage = func(run func()) bool {
				server.Once(method, outage)
				return lose(run)
			}
			server.Once(method, outage)
			if _, err := plan.SyncMetastore(t.Context(), false); err == nil {
				t.Errorf("an outage in %s was not reported", method)
			}

			server.Once(method, nil)
			must(f.dropExpired().SyncMetastore(t.Context(), false))
			wantListed(t, server, "2999-01-01", "2999-01-02")
		}
	}
}

func TestAPartitionThatIsFilledWhileItIsRemovedIsListedAgain(t *testing.T) {
	f, server := newListedFixture(t, nil)
	plan := f.dropExpired()
	server.Once("drop_partition", func(run func()) bool {
		must(0, f.writer.Append(t.Context(), [][][]schema.Value{{{int64(4), "2020-01-02"}}}))
		run()
		return true
	})
	must(plan.SyncMetastore(t.Context(), false))
	wantListed(t, server, "2020-01-02", "2999-01-01")
}

func TestAnEmptyPartitionStaysListedUntilItIsPastItsTime(t *testing.T) {
	for strategy, want := range map[string][]string{
		"values-time": {"2999-01-01", "2999-01-01.done", "2999-02-02", "latest"},
		"update-time": {"2020-01-01", "2020-01-02", "2020-02-02", "2999-01-01", "2999-01-01.done"},
	} {
		f, server := newListedFixture(t, map[string]string{"partition.expiration-strategy": strategy})
		server.PutPartition("2020-02-02", time.Now().Add(-23*time.Hour))
		for _, value := range []string{"2999-01-01", "2999-01-01.done", "2999-02-02", "latest"} {
			server.PutPartition(value, time.Now().Add(-25*time.Hour))
		}
		must(f.dropExpired().SyncMetastore(t.Context(), false))
		wantListed(t, server, want...)
	}
}

func TestAMetastoreThatDescribesAnotherTableIsLeftAlone(t *testing.T) {
	f, server := newListedFixture(t, nil)
	plan := f.dropExpired()
	server.Put("t", &hms.StorageDescriptor{Location: "/elsewhere"}, nil)
	if _, err := plan.SyncMetastore(t.Context(), false); fault.ClassOf(err) != fault.Conflict {
		t.Errorf("after the name passed to another table, got %v, want a conflict", err)
	}
	wantListed(t, server, "2020-01-01", "2020-01-02", "2999-01-01")

	f, server = newListedFixture(t, nil)
	server.PartitionBy("t", "other")
	if _, err := f.expirePartitions(); fault.ClassOf(err) != fault.Unsupported || !strings.Contains(err.Error(), "other") {
		t.Errorf("with other partition keys, got %v, want a refusal", err)
	}

	f, _ = newListedFixture(t, map[string]string{"metastore.tag-to-partition": "part"})
	if _, err := f.expirePartitions(); fault.ClassOf(err) != fault.Unsupported || !strings.Contains(err.Error(), "tag-to-partition") {
		t.Errorf("with tags as partitions, got %v, want a refusal", err)
	}
}
