package threshold

import (
	"maps"
	"slices"
	"testing"

	"maintd/abi"
)

func deletedAgo(hours int64) abi.Figures {
	return abi.Figures{
		Files: new(int64(1)), Rows: new(int64(1e9)), DeleteFiles: new(int64(1)), DeletedRows: new(int64(1)),
		OldestDeleteMs: new(now - hours*hour),
	}
}

func withDeadline(req *abi.StatsRequest) *abi.StatsRequest {
	req.Options = map[string]string{optEraseWithin: "36000000"}
	return req
}

func TestADeleteIsErasedAtItsDeadlineAndNotBefore(t *testing.T) {
	expect(t, request("compact", deletedAgo(999)), false, "no partition")

	reply := expect(t, withDeadline(request("compact", deletedAgo(7))), false, "no partition")
	if want := int64(now + 3*hour); reply.WakeAtMs != want {
		t.Errorf("it wakes at %d, want %d", reply.WakeAtMs, want)
	}

	due := expect(t, withDeadline(request("compact", deletedAgo(9), deletedAgo(10), deletedAgo(11))), true, "deleted over 10h ago").Due[0]
	if !slices.Equal(due.Partitions, []int{1, 2}) || !slices.Equal(due.Urgent, []int{2}) {
		t.Errorf("the partitions %v are due and %v urgent, want the last two and the last", due.Partitions, due.Urgent)
	}
	if want := map[string]string{optEraseWithin: "36000000ms", usePlanner: "false"}; !maps.Equal(due.Options, want) {
		t.Errorf("the options are %v, want %v", due.Options, want)
	}
}

func TestADeadlineDoesNotDisplaceAPartitionsOtherNeeds(t *testing.T) {
	figures := deletedAgo(11)
	figures.DeletedRows = new(int64(9e8))
	due := expect(t, withDeadline(request("compact", figures)), true, "rows deleted").Due[0]
	if due.Options[optEraseWithin] == "" || due.Options[plannerDeleteFiles] == "" || due.Options[usePlanner] != "" {
		t.Errorf("the options are %v, want the deadline and the planner's", due.Options)
	}
}

func TestAnOverdueDeleteOutsideTheOfferedPartitionsIsDue(t *testing.T) {
	req := withDeadline(request("compact", deletedAgo(1)))
	req.Totals = deletedAgo(11)
	expect(t, req, true, "deleted over 10h ago")
}
