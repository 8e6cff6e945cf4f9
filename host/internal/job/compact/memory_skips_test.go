package compact

import (
	"reflect"
	"testing"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/job"
)

func TestAJobStatesTheLargestNeedOfItsGroups(t *testing.T) {
	needing := func(mib int64, files ...string) job.Skip {
		return job.Skip{Code: memoryLimitCode, Reason: (&budget.TooLargeError{Limit: 1 << 20, Enough: mib << 20}).Error(), Files: files}
	}
	other := job.Skip{Code: "no_gain", Files: []string{"x"}}
	for _, c := range []struct{ skips, want job.Skips }{
		{job.Skips{other}, job.Skips{other}},
		{job.Skips{needing(90, "a"), other, needing(200, "b"), needing(100, "c")}, job.Skips{other, needing(200, "a", "b", "c")}},
		{job.Skips{needing(0, "a"), needing(200, "b")}, job.Skips{needing(0, "a", "b")}},
	} {
		if got := uniteMemorySkips(c.skips); !reflect.DeepEqual(got, c.want) {
			t.Errorf("got %v, want %v", got, c.want)
		}
	}
}
