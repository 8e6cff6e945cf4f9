package cluster

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/store"
	"maintd/host/internal/store/storetest"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// fixture is a job with a plan, and with two attempts at its one group.
type fixture struct {
	exchange
	t      *testing.T
	dir    string
	faults *storetest.Faulty
	plan   fileRef
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, dir: t.TempDir(), faults: storetest.Wrap(store.New(nil))}
	f.exchange = exchange{f.faults, filepath.Join(f.dir, exchangeFolder), newJobName()}
	f.plan = must(f.put(t.Context(), planFile, "a plan"))
	for _, id := range []string{"winner", "loser"} {
		output := filepath.Join(f.dir, id)
		(&attempt{exchange: f.exchange, id: id}).Creating(t.Context(), output)
		check(os.WriteFile(output, nil, 0o600))
	}
	return f
}

func (f *fixture) expectLeft(want ...string) {
	f.t.Helper()
	var left []string
	for _, entry := range slices.Concat(must(os.ReadDir(f.dir)), must(os.ReadDir(f.folder))) {
		if !entry.IsDir() {
			left = append(left, entry.Name())
		}
	}
	if !slices.Equal(left, want) {
		f.t.Errorf("%q are left, want %q", left, want)
	}
}

func TestOnlyOneCommitIsClaimedAndOnlyItsOutputsStay(t *testing.T) {
	f := newFixture(t)
	check(f.claim(t.Context(), f.plan, []string{"winner"}))
	if err := f.claim(t.Context(), f.plan, []string{"loser"}); fault.ClassOf(err) != fault.Unknown {
		t.Errorf("a second claim got %v", err)
	}
	for range 2 {
		check(f.tidy(t.Context(), fileRef{}))
		f.expectLeft("winner")
	}
}

func TestARenouncedCommitKeepsNothing(t *testing.T) {
	f := newFixture(t)
	check(f.claim(t.Context(), f.plan, []string{"winner"}))
	check(f.renounce(t.Context()))
	check(f.tidy(t.Context(), fileRef{}))
	f.expectLeft()
}

// A frozen worker can wake at any step of the tidying, or after it.
func TestALateCommitIsEitherSparedOrRefused(t *testing.T) {
	outcomes := map[bool]int{}
	for step, woke := 1, true; woke; step++ {
		f := newFixture(t)
		direct := exchange{store.New(nil), f.folder, f.job}
		var refusal error
		wake := func() { refusal = direct.claim(t.Context(), f.plan, []string{"winner"}) }
		woke = false
		f.faults.Before(step, storetest.Any, "", func(storetest.Call) error { wake(); woke = true; return nil })
		check(f.tidy(t.Context(), fileRef{}))
		if !woke {
			wake()
		}
		outcomes[refusal == nil]++
		if refusal == nil {
			f.expectLeft("winner")
		} else {
			f.expectLeft()
		}
	}
	if outcomes[true] == 0 || outcomes[false] < 5 {
		t.Errorf("commits allowed and refused: %v", outcomes)
	}
}

func TestTidyingThatFailsAtAnyCallSparesTheWinnerAndCanBeRepeated(t *testing.T) {
	for _, inject := range []func(*storetest.Faulty, int, storetest.Op, string){(*storetest.Faulty).FailAt, (*storetest.Faulty).LoseReplyAt} {
		for step, failed := 1, true; failed; step++ {
			f := newFixture(t)
			check(f.claim(t.Context(), f.plan, []string{"winner"}))
			inject(f.faults, step, storetest.Any, "")
			failed = f.tidy(t.Context(), fileRef{}) != nil
			f.faults.Heal()
			check(f.tidy(t.Context(), fileRef{}))
			f.expectLeft("winner")
		}
	}
}

func TestAnAttemptLearnsThatItIsTooLate(t *testing.T) {
	f := newFixture(t)
	check(f.stillWanted(t.Context(), f.plan))
	check(f.tidy(t.Context(), fileRef{}))
	if err := f.stillWanted(t.Context(), f.plan); fault.ClassOf(err) != fault.Conflict {
		t.Errorf("got %v", err)
	}
}

func TestAnotherJobsFilesGoOnlyWhenStaleAndItsOutputsNever(t *testing.T) {
	f := newFixture(t)
	other := exchange{f.files, f.folder, newJobName()}
	check(other.tidy(t.Context(), fileRef{}))
	check(f.stillWanted(t.Context(), f.plan))
	for _, entry := range must(os.ReadDir(f.folder)) {
		check(os.Chtimes(filepath.Join(f.folder, entry.Name()), time.Time{}, time.Now().Add(-staleAfter-time.Minute)))
	}
	check(other.tidy(t.Context(), fileRef{}))
	f.expectLeft("loser", "winner")
}

func TestAChangedFileIsRefused(t *testing.T) {
	f := newFixture(t)
	location := f.locate(f.plan.Kind, f.plan.Attempt)
	check(os.WriteFile(location, []byte(strings.Replace(string(must(os.ReadFile(location))), "plan", "plot", 1)), 0o600))
	if err := f.read(t.Context(), f.plan, func(io.Reader) error { return nil }); err == nil || !strings.Contains(err.Error(), location) {
		t.Errorf("got %v", err)
	}
}

// heedless is an S3-compatible store that ignores If-None-Match.
type heedless struct{ store.Store }

func (s heedless) WriteIfAbsent(ctx context.Context, location string, data []byte) error {
	return s.Write(ctx, location, data)
}

func TestAStoreWithoutConditionalWritesKeepsTheWinner(t *testing.T) {
	f := newFixture(t)
	f.files = heedless{f.files}
	check(f.claim(t.Context(), f.plan, []string{"winner"}))
	if err := f.claim(t.Context(), f.plan, []string{"winner"}); fault.ClassOf(err) != fault.Unknown {
		t.Errorf("a second claim got %v", err)
	}
	check(f.tidy(t.Context(), fileRef{}))
	f.expectLeft("winner")
}

func TestAStaleVerdictOutlastsItsNotes(t *testing.T) {
	f := newFixture(t)
	check(f.claim(t.Context(), f.plan, []string{"winner"}))
	for _, entry := range must(os.ReadDir(f.folder)) {
		check(os.Chtimes(filepath.Join(f.folder, entry.Name()), time.Time{}, time.Now().Add(-3*staleAfter)))
	}
	f.faults.FailAt(1, storetest.Delete, "output-winner")
	if other := (exchange{f.files, f.folder, newJobName()}); other.tidy(t.Context(), fileRef{}) == nil {
		t.Fatal("the failure went unreported")
	}
	check(f.tidy(t.Context(), fileRef{}))
	must(os.Stat(filepath.Join(f.dir, "winner")))
}
