package rewrite

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"maintd/host/internal/store"
)

// slowDeletes takes a given time for each delete.
type slowDeletes struct {
	store.Store
	each time.Duration
}

func (s slowDeletes) Delete(ctx context.Context, _ string) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(s.each):
		return nil
	}
}

func TestRemovalGoesOnOnlyWhileFilesGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		locations := slices.Repeat([]string{"s3://lake/unused"}, 1000)
		if err := Remove(t.Context(), slowDeletes{each: removeTimeout / 2}, locations); err != nil {
			t.Fatalf("from a slow store: got %v, want no error", err)
		}
		start := time.Now()
		err := Remove(t.Context(), slowDeletes{each: time.Hour}, locations)
		if err == nil || strings.Count(err.Error(), locations[0]) != len(locations) {
			t.Errorf("from a stalled store: got %.200v, want an error that names every file", err)
		}
		if took := time.Since(start); took != removeTimeout {
			t.Errorf("a stalled store took %v, want %v", took, removeTimeout)
		}
	})
}
