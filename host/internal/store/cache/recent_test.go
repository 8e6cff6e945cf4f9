package cache

import (
	"strconv"
	"testing"
)

func TestRecentKeepsWhatIsInUseWithinItsLimit(t *testing.T) {
	const limit = 100_000
	r := NewRecent(limit)
	r.Put("in use", make([]byte, 1000))
	r.Put("large", make([]byte, limit/2))
	if _, isHeld := r.Get("large"); isHeld {
		t.Error("a file of half the limit is held")
	}
	for i := range 1000 {
		r.Put(strconv.Itoa(i), make([]byte, 1000))
		if _, isHeld := r.Get("in use"); !isHeld {
			t.Fatalf("a file in use was dropped after %d others", i)
		}
	}
	if _, isHeld := r.Get("0"); isHeld || r.used > limit {
		t.Errorf("the oldest file is held: %v; %d bytes are used, and the limit is %d", isHeld, r.used, limit)
	}
}
