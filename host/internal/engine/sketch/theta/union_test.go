package theta

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"testing"
)

func storedRange(from, to int) []byte {
	s := New()
	for i := from; i < to; i++ {
		s.Add([]byte(strconv.Itoa(i)))
	}
	return s.Bytes()
}

func TestUnionBytesEqualsOneSketchOfAllValues(t *testing.T) {
	for _, size := range []int{0, 1, 2, nominal, nominal + 1, 30_000} {
		got, err := UnionBytes(storedRange(0, size*2/3), storedRange(size/3, size))
		if err != nil || !bytes.Equal(got, storedRange(0, size)) {
			t.Errorf("%d values: the union differs, with the error %v", size, err)
		}
	}
}

// otherForms has the hashes 5, 6 and 13 in a table, and compressed.
func otherForms() [][]byte {
	table := []byte{3, serialVersion, quickSelectFamily, 2, 2, 0, 0xcc, 0x93}
	for _, word := range []uint64{3, everything, 13, 0, 5, 6} {
		table = le.AppendUint64(table, word)
	}
	compressed := le.AppendUint64([]byte{2, compressedVersion, compactFamily, 3, 1, 0x1a, 0xcc, 0x93}, everything)
	return [][]byte{table, append(compressed, 3, 0b101_001_11, 0b1_0000000)}
}

func TestUnionBytesReadsEveryFormToItsEnd(t *testing.T) {
	want := compactForm([]uint64{5, 6, 13}, everything)
	for _, data := range append(otherForms(), want) {
		if got, err := UnionBytes(data, nil); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%x: got %x, %v; want %x", data, got, err, want)
		}
		for size := minBytes; size < len(data); size++ {
			if _, err := UnionBytes(want, data[:size]); !errors.Is(err, errDamaged) {
				t.Errorf("%d of the bytes %x: got %v, want %v", size, data, err, errDamaged)
			}
		}
		reseeded := slices.Concat(data[:6], []byte{1, 2}, data[8:])
		if _, err := UnionBytes(want, reseeded); !errors.Is(err, errSeed) {
			t.Errorf("%x: got %v, want %v", reseeded, err, errSeed)
		}
	}
}

func FuzzUnionBytes(f *testing.F) {
	for _, data := range append(otherForms(), storedRange(0, 2)) {
		for i := range data {
			f.Add(slices.Concat(data[:i], []byte{^data[i]}, data[i+1:]))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		united, err := UnionBytes(data, storedRange(0, 3))
		if err != nil {
			return
		}
		if _, err := Parse(united); err != nil {
			t.Errorf("the result cannot be read: %v", err)
		}
	})
}
