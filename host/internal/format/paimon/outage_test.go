package paimon

import (
	"context"
	"log/slog"
	"net/http"
	"testing"
	"time"

	"maintd/host/internal/base/stall"
	"maintd/host/internal/format/client/httpapi/gatewaytest"
	"maintd/host/internal/table"
)

func TestARESTCommitOutlastsFourSecondsOfRefusals(t *testing.T) {
	t.Parallel()
	for _, status := range []int{http.StatusTooManyRequests, http.StatusServiceUnavailable} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			t.Parallel()
			s := newServed(t, 1, 2)
			p := s.rewrite(2)
			s.gateway.Inject(gatewaytest.Outage(status, 4*time.Second)...)
			var id int64
			limits := stall.Limits{Stall: time.Minute, Outage: time.Minute}
			err := stall.Guard(t.Context(), limits, slog.New(slog.DiscardHandler), func(ctx context.Context) (err error) {
				id, err = p.compaction.Commit(ctx, p.rewritten, table.Origin{})
				return err
			})
			if err != nil {
				t.Fatalf("got %v, want a commit", err)
			}
			s.wantOneCompaction(id, 1, 2)
		})
	}
}
