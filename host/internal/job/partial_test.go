package job_test

import (
	"errors"
	"strings"
	"testing"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/option"
	"maintd/host/internal/job/compact"
	"maintd/host/internal/store/storetest"
)

// partial gives the table four groups, and asks for at most two commits.
func (f *fixture) partial(extra ...string) compact.Request {
	for _, part := range []string{"a", "b", "c", "d"} {
		f.add(part, 5, tiny)
	}
	options := map[string]string{"partial-progress.enabled": "true", "partial-progress.max-commits": "2"}
	if len(extra) == 2 {
		options[extra[0]] = extra[1]
	}
	request := f.request()
	request.Options = must(option.Decode[compact.Tuning](options))
	f.executor.Threads = 1
	return request
}

func (f *fixture) newDataFiles(before []string) int {
	return strings.Count(strings.Join(f.newFiles(before), " "), ".parquet")
}

func TestPartialProgressCommitsInBatches(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		if got := f.compact(f.partial()); len(got.SnapshotIDs) != 2 || got.FilesAdded != 4 || len(f.live()) != 4 {
			t.Errorf("got %+v", got)
		}
		f.expectAllRows()
	})
}

func TestWithPartialProgressAFailedTaskCostsOnlyItsGroup(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		plan, before := f.plan(f.partial()), f.filesOnDisk()
		f.faults.FailAt(storetest.Every, storetest.WriterClose, "part=b")
		got, err := f.execute(t.Context(), plan)
		if fault.ClassOf(err) != fault.Partial || !errors.Is(err, storetest.ErrInjected) || got.FailedGroups != 1 || f.newDataFiles(before) != 3 {
			t.Errorf("got %+v, %v", got, err)
		}
		f.expectAllRows()
	})
}

func TestAFailedCommitCostsItsBatchUntilThereAreTooMany(t *testing.T) {
	for allowed, wantOutputs := range map[string]int{"1": 2, "0": 0} {
		eachFormat(t, func(t *testing.T, f *fixture) {
			plan, before := f.plan(f.partial("partial-progress.max-failed-commits", allowed)), f.filesOnDisk()
			f.faults.FailAt(1, storetest.Write, "")
			got, err := f.execute(t.Context(), plan)
			if !errors.Is(err, storetest.ErrInjected) || (got == nil) != (wantOutputs == 0) || f.newDataFiles(before) != wantOutputs {
				t.Errorf("%s allowed: got %+v, %v", allowed, got, err)
			}
			f.expectAllRows()
		})
	}
}
