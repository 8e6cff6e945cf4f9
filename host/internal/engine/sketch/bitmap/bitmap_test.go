package bitmap

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// randomSet has containers of every kind.
func randomSet(random *rand.Rand) *roaring.Bitmap {
	set := roaring.New()
	for range random.IntN(1 << random.IntN(15)) {
		set.Add(random.Uint32N(100_000))
	}
	for range random.IntN(1 << random.IntN(8)) {
		start := random.Uint64N(400_000)
		set.AddRange(start, start+random.Uint64N(1<<random.IntN(17)))
	}
	if random.IntN(2) == 0 {
		set.RunOptimize()
	}
	return set
}

func TestUnion32HasTheValuesOfBoth(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 300 {
		a, b, got := randomSet(random), randomSet(random), roaring.New()
		must(got.FromBuffer(must(Union32(must(a.ToBytes()), must(b.ToBytes())))))
		if want := roaring.Or(a, b); !got.Equals(want) {
			t.Fatalf("pair %d: got %d values, want %d", i, got.GetCardinality(), want.GetCardinality())
		}
	}
}

func single(key uint64, value byte) container {
	return container{key: key, kind: array, values: 1, body: []byte{value, 0}}
}

func TestUnion64KeepsEveryKeyUnderBranchesOfEverySize(t *testing.T) {
	for _, count := range []uint64{0, 1, 4, 5, 16, 17, 48, 49, 256, 1000} {
		for shift := 0; shift <= 32; shift += 8 {
			var some []container
			for i := range count {
				some = append(some, single(i<<shift, 1))
			}
			const highest = 1<<48 - 1
			other := writeTree([]container{single(0, 2), single(highest, 3)})

			got := must(readTree(must(Union64(writeTree(some), other))))

			want := []container{single(0, 2)}
			if count > 0 {
				want = append([]container{{kind: array, values: 2, body: []byte{1, 0, 2, 0}}}, some[1:]...)
			}
			want = append(want, single(highest, 3))
			isSame := func(a, b container) bool { return a.key == b.key && bytes.Equal(a.body, b.body) }
			if !slices.EqualFunc(got, want, isSame) {
				t.Errorf("%d keys, shifted by %d: got %v, want %v", count, shift, got, want)
			}
		}
	}
}

func TestUnion64TakesContainersThatThePortableFormForbids(t *testing.T) {
	sparse := container{kind: bitset, values: 1, body: make([]byte, bitsetBytes)}
	sparse.body[1] = 2
	long := container{key: 1, kind: array, values: maxArrayValues + 1}
	for i := range long.values {
		long.body = le.AppendUint16(long.body, uint16(2*i))
	}
	odd := writeTree([]container{sparse, long, {key: 2, kind: array}})

	got := must(readTree(must(Union64(odd, writeTree([]container{single(0, 1), single(1, 1)})))))

	if len(got) != 2 || !bytes.Equal(got[0].body, []byte{1, 0, 9, 0}) || got[1].values != long.values+1 {
		t.Errorf("got %.100v, want the values 1 and 9, and %d more", got, long.values+1)
	}
}

func sound() (narrow, wide []byte) {
	run := container{key: 2, kind: runs, values: 4, body: []byte{1, 0, 5, 0, 3, 0}}
	containers := []container{single(1, 1), run, single(300, 1)}
	return writePortable(containers...), writeTree(containers)
}

func TestABitmapThatIsCutShortIsAnError(t *testing.T) {
	narrow, wide := sound()
	for size := range len(narrow) {
		if _, err := Union32(narrow, narrow[:size]); err == nil {
			t.Errorf("%d of %d bytes of a 32-bit bitmap were accepted", size, len(narrow))
		}
	}
	for size := range len(wide) {
		if _, err := Union64(wide[:size], wide); err == nil {
			t.Errorf("%d of %d bytes of a 64-bit bitmap were accepted", size, len(wide))
		}
	}
}

func FuzzUnion(f *testing.F) {
	narrow, wide := sound()
	for _, data := range [][]byte{narrow, wide} {
		for i := range data {
			f.Add(slices.Concat(data[:i], []byte{^data[i]}, data[i+1:]))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		unions := map[string]func(a, b []byte) ([]byte, error){string(narrow): Union32, string(wide): Union64}
		for other, union := range unions {
			united, err := union(data, []byte(other))
			if err != nil {
				continue
			}
			if _, err := union(united, data); err != nil {
				t.Errorf("the result cannot be united again: %v", err)
			}
		}
	})
}
