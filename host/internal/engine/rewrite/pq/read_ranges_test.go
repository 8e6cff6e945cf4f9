package pq

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
)

func TestSmallRowGroupsAreFetchedTogetherAndAhead(t *testing.T) {
	file := testFile(t, 400, false)
	want, err := decodeAll(t.Context(), whole(file))
	if err != nil {
		t.Fatal(err)
	}
	for failing := range 6 { // a request that fails is either made again, or fails the read
		var mu sync.Mutex
		var requests, fetched int
		source := Bytes{Size: int64(len(file)), Remote: true, ReadAt: func(_ context.Context, p []byte, offset int64) error {
			mu.Lock()
			defer mu.Unlock()
			if requests++; requests == failing {
				return errors.New("the store is down")
			}
			fetched += copy(p, file[offset:])
			return nil
		}}
		got, err := decodeAll(t.Context(), source)
		if err == nil && !slices.Equal(got, want) || (err != nil) != (failing >= 1 && failing <= 3) {
			t.Errorf("with request %d failing: other rows, or the error %v", failing, err)
		}
		if blocks := 2*len(file)/int(testLimits.RangeBytes) + 3; requests > blocks || fetched > len(file)+FooterGuess {
			t.Errorf("%d requests fetched %d bytes of %d", requests, fetched, len(file))
		}
	}
}
