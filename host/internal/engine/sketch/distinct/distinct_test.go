package distinct

import (
	"math"
	"strconv"
	"testing"
)

func counterOf(from, to int) *Counter {
	var c Counter
	for i := from; i < to; i++ {
		c.Add([]byte(strconv.Itoa(i)))
	}
	return &c
}

func TestOverlappingPartsCountExactlyWhenFewAndCloselyWhenMany(t *testing.T) {
	for _, n := range []int{0, 1, exactLimit, exactLimit + 1, 5000, 60_000, 500_000} {
		c := counterOf(0, n/2)
		c.Merge(counterOf(n/3, n))
		c.Merge(counterOf(0, min(n, 10)))
		if got := c.Count(); n <= exactLimit && got != int64(n) || math.Abs(float64(got)-float64(n)) > 0.015*float64(n) {
			t.Errorf("%d values count as %d", n, got)
		}
		if c.Memory() > 80<<10 {
			t.Errorf("%d values take %d bytes", n, c.Memory())
		}
	}
}
