package compact

import (
	"fmt"
	"testing"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/job"
	"maintd/host/internal/table"
)

func TestTooManyMapKeysCostOnlyTheirGroup(t *testing.T) {
	why := faultOfGroup(fmt.Errorf("writing a file: %w", rewrite.ErrManyKeys))
	if why == nil {
		t.Fatal("the failure is taken for the whole job's")
	}
	var skips job.Skips
	skips.Add(*why, &table.File{Location: "a"})
	if err := refusal(skips); fault.ClassOf(err) != fault.Unsupported || len(failedGroups(skips)) != 1 {
		t.Errorf("got the error %v, and the daemon sets aside %v", err, failedGroups(skips))
	}
}
