package theta

import (
	"bytes"
	"encoding/binary"
	"math"
	"testing"
)

func sketchOf(from, to int) *Sketch {
	s := New()
	for i := from; i < to; i++ {
		s.Add(binary.LittleEndian.AppendUint64(nil, uint64(i)))
	}
	return s
}

func TestCountsAreExactUpToTheNominalSizeAndCloseBeyond(t *testing.T) {
	for _, n := range []int{0, 1, 2, 100, nominal, nominal + 1, 6145, 300_000} {
		s := sketchOf(0, n)
		s.Union(sketchOf(0, n/2))
		s.Add(nil)
		if got := s.Estimate(); n <= nominal && got != float64(n) || math.Abs(got-float64(n)) > 0.05*float64(n) {
			t.Errorf("%d values count as %f", n, got)
		}
		if s.Memory() > 64<<10 {
			t.Errorf("%d values take %d bytes", n, s.Memory())
		}
	}
}

func TestAUnionOfStoredPartsEqualsTheSketchOfTheWhole(t *testing.T) {
	for _, n := range []int{0, 1, 3, 4000, 5000, 9000, 100_000} {
		union := New()
		for _, part := range []*Sketch{sketchOf(n/3, n), sketchOf(0, n/2), sketchOf(0, min(n, 1))} {
			parsed, err := Parse(part.Bytes())
			if err != nil {
				t.Fatal(err)
			}
			union.Union(parsed)
		}
		if !bytes.Equal(union.Bytes(), sketchOf(0, n).Bytes()) {
			t.Errorf("the union of %d values differs", n)
		}
	}
}

func TestADamagedSketchIsRefused(t *testing.T) {
	whole := sketchOf(0, 10_000).Bytes()
	for size := range 64 {
		if _, err := Parse(whole[:size]); err == nil {
			t.Errorf("accepted the first %d bytes", size)
		}
	}
	for name, at := range map[string]int{"length": 0, "version": 1, "family": 2, "seed": 6, "count": 9, "theta": 23, "hash": 31} {
		damaged := bytes.Clone(whole)
		damaged[at] ^= 0x84
		if _, err := Parse(damaged); err == nil {
			t.Errorf("accepted a wrong %s", name)
		}
	}
}
