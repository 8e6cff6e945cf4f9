package keyed

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"maintd/host/internal/base/budget"
)

const largeText = 9 << 20

func textOf(file, key int) string {
	return strings.Repeat(fmt.Sprintf("%d%d,", file, key), largeText/3)
}

// largeBucket has two keys in each file. One of them has a large value, by turns.
func largeBucket(t *testing.T, engine Engine, files int, memory int64) (_ *bucket, want []string) {
	b := newBucket(t, Rules{Engine: engine, Key: []int{colKey}}, memory)
	for file := range files {
		texts := []string{"small", "small"}
		texts[file%2] = textOf(file, file%2)
		b.add(row{int64(0), nil, nil, nil, texts[0], int64(file), int64(insert)}, row{int64(1), nil, nil, nil, texts[1], int64(file), int64(insert)})
		if file == 0 || engine != FirstRow {
			want = texts
		}
	}
	return b, want
}

func wantTexts(t *testing.T, b *bucket, want []string) {
	t.Helper()
	rows, err := b.merged()
	if err != nil {
		t.Fatalf("under %d MiB: %v", b.engine.Budget.Limit()>>20, err)
	}
	if !slices.EqualFunc(rows, want, func(r row, text string) bool { return r[colText] == text }) {
		t.Errorf("got %d rows, want %d with the winning texts", len(rows), len(want))
	}
}

func TestManyVersionsOfALargeValueAreNotHeldAtOnce(t *testing.T) {
	for _, isSettled := range []bool{false, true} {
		b, want := largeBucket(t, Deduplicate, 10, 96<<20)
		for i := 5; i < 10; i++ {
			b.merge.Files[i].Settled = isSettled
		}
		wantTexts(t, b, want)
	}
}

func TestTheMemoryThatAMergeAsksForSuffices(t *testing.T) {
	for _, engine := range []Engine{Deduplicate, FirstRow, PartialUpdate} {
		for _, looksUp := range []bool{false, true} {
			b, want := largeBucket(t, engine, 4, 8<<20)
			if looksUp && engine != FirstRow {
				oldest := b.merge.Files[3]
				oldest.Settled = true
				b.merge.Files, b.merge.Lookup = b.merge.Files[:3], &Lookup{Runs: [][]File{{oldest}}}
			}
			_, err := b.merged()
			tooLarge, ok := errors.AsType[*budget.TooLargeError](err)
			if !ok || tooLarge.Enough == 0 {
				t.Fatalf("got the error %v, want one that states a need", err)
			}
			b.engine.Budget = budget.New(tooLarge.Enough)
			wantTexts(t, b, want)
		}
	}
}
