package budget

import (
	"runtime/debug"
	"testing"
)

func TestTheHeapIsLimitedUntilTheLastJobEnds(t *testing.T) {
	const gib = 1 << 30
	before, process := debug.SetMemoryLimit(-1), New(3*gib)
	expectAbout := func(when string, want int64) {
		t.Helper()
		if got := debug.SetMemoryLimit(-1); got < want || got-want > gib/2 {
			t.Errorf("%s: the heap's limit is %d, want a little over %d", when, got, want)
		}
	}
	var heap Heap
	releaseFirst := heap.Hold(process)
	expectAbout("with one job", 3*gib)
	releaseSecond := heap.Hold(process)
	expectAbout("with a second job", 3*gib)
	releaseFirst()
	expectAbout("after the first has ended", 3*gib)
	releaseSecond()
	expectAbout("after both", before)
}
