package threshold

import (
	"errors"
	"strings"
	"testing"

	"maintd/abi"
)

const (
	hour = 3600_000
	now  = 1000 * hour
)

func request(job string, partitions ...abi.Figures) *abi.StatsRequest {
	req := &abi.StatsRequest{
		Jobs: []string{job}, NowMs: now, TargetFileSize: 512 * mib, SizeBounds: sizeBounds, LastCommitMs: new(int64(now)),
		Totals: abi.Figures{Files: new(int64(500)), Rows: new(int64(1000))},
		Defaults: map[string]string{
			"max-bytes-per-file-saved": "16777216", "cold-after": "3600000", "idle-retry": "3600000",
			"full-after": "0", "quiet-for": "900000", "branch-wait": "21600000",
			"min-statistics-age": "3600000", "max-statistics-age": "36000000",
		},
	}
	for _, p := range periodic {
		req.Defaults[intervalOption(p.job)] = "3600000"
	}
	for _, option := range declared {
		if _, ok := req.Defaults[option.Name]; !ok {
			req.Defaults[option.Name] = option.Default
		}
	}
	for _, figures := range partitions {
		req.Partitions = append(req.Partitions, abi.PartitionFigures{Figures: figures})
	}
	return req
}

func expect(t *testing.T, req *abi.StatsRequest, due bool, reason string) *abi.StatsReply {
	t.Helper()
	reply, err := decide(req)
	if err != nil {
		t.Fatal(err)
	}
	var got string
	if len(reply.Due) == 1 {
		got = reply.Due[0].Reason
	} else {
		got = reply.NotDue[0].Reason
	}
	if (len(reply.Due) == 1) != due || !strings.Contains(got, reason) {
		t.Fatalf("got %+v; want due=%v because %q", reply, due, reason)
	}
	return reply
}

func TestManifestsAreDueWhenManyAndSparse(t *testing.T) {
	req := request("compact-manifests")
	expect(t, req, false, "unknown")
	req.Manifests = new(int64(101))
	expect(t, req, true, "101 manifests")
	*req.Totals.Files = 1_000_000
	expect(t, req, false, "well filled")
}

func TestStatisticsAreRenewedByChangeOrAge(t *testing.T) {
	req := request("analyze")
	expect(t, req, true, "no statistics")
	req.Statistics = &abi.Statistics{PublishedMs: now, SnapshotsBehind: new(int64(0)), RowsChanged: new(int64(0))}
	if reply := expect(t, req, false, "current"); reply.WakeAtMs != 0 {
		t.Errorf("an idle table asks to be woken at %d", reply.WakeAtMs)
	}
	*req.Statistics.SnapshotsBehind, *req.Statistics.RowsChanged = 3, 200
	req.NowMs = expect(t, req, false, "younger").WakeAtMs
	expect(t, req, true, "20% of the rows")
	req.Statistics.RowsChanged = nil
	req.NowMs = expect(t, req, false, "too few").WakeAtMs
	expect(t, req, true, "older than 10h")
}

func TestAThresholdOutOfRangeIsAnOptionError(t *testing.T) {
	req := request("compact")
	req.Options = map[string]string{"small-file-ratio": "70"}
	_, err := decide(req)
	if _, ok := errors.AsType[*abi.OptionError](err); !ok {
		t.Errorf("got %v", err)
	}
}

func TestAPeriodicJobIsDueAnIntervalAfterItLastSucceeded(t *testing.T) {
	for _, job := range []string{"repair", "expire", "orphans", "tags", "expire-partitions", "check"} {
		req := request(job)
		expect(t, req, true, "not run within 1h")
		req.RecentJobs = []abi.PastJob{
			{Job: "compact", Outcome: "done", FinishedMs: now}, {Job: job, Outcome: "failed", FinishedMs: now},
			{Job: job, Outcome: "done", FinishedMs: now - hour},
		}
		expect(t, req, true, "not run within 1h")
		req.RecentJobs[2].FinishedMs++
		if wake := expect(t, req, false, "has run within 1h").WakeAtMs; wake != now+1 {
			t.Errorf("%s asks to be woken at %d", job, wake)
		}
	}
}

func TestAJobThatThePolicyDoesNotKnowIsDueOnceADay(t *testing.T) {
	req := request("new-job")
	expect(t, req, true, "not run within")
	req.RecentJobs = []abi.PastJob{{Job: "new-job", Outcome: "done", FinishedMs: now - hour}}
	if wake := expect(t, req, false, "has run within").WakeAtMs; wake != now+23*hour {
		t.Errorf("it asks to be woken at %d, want %d", wake, now+23*hour)
	}
}
