package iceberg

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"testing"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/stall"
	"maintd/host/internal/format/client/httpapi/gatewaytest"
	"maintd/host/internal/table"
)

func (f *fixture) commitWithin(limits stall.Limits, p prepared) error {
	return stall.Guard(f.Context(), limits, slog.New(slog.DiscardHandler), func(ctx context.Context) error {
		_, err := p.Commit(ctx, p.rewritten, table.Origin{})
		return err
	})
}

func TestACommitOutlastsFourSecondsOfRefusals(t *testing.T) {
	t.Parallel()
	for kind, newRemote := range remotes {
		for _, status := range []int{http.StatusTooManyRequests, http.StatusServiceUnavailable} {
			t.Run(kind+"/"+http.StatusText(status), func(t *testing.T) {
				t.Parallel()
				r := newRemote(t)
				p := r.prepare()
				r.gateway.Inject(gatewaytest.Outage(status, 4*time.Second)...)
				r.check(r.commitWithin(stall.Limits{Stall: time.Minute, Outage: time.Minute}, p))
				r.landedOnce()
			})
		}
	}
}

func TestAfterTooLongAnOutageOnlyARefusalThatProvesNothingKeepsTheFiles(t *testing.T) {
	t.Parallel()
	for status, class := range map[int]fault.Class{http.StatusTooManyRequests: fault.Failed, http.StatusServiceUnavailable: fault.Unknown} {
		r, _ := newRESTRemote(t)
		p := r.prepare()
		r.gateway.Inject(slices.Repeat([]gatewaytest.Fault{gatewaytest.Answer(status)}, 100)...)
		r.refused(r.commitWithin(stall.Limits{Stall: time.Minute, Outage: time.Millisecond}, p), class, "limits.outage_timeout")
	}
}

func TestACommitThatStallsMayStillLand(t *testing.T) {
	t.Parallel()
	for kind, newRemote := range remotes {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			r := newRemote(t)
			p := r.prepare()
			held, release := make(chan gatewaytest.Forward, 100), make(chan struct{})
			defer close(release)
			hold := func(_ http.ResponseWriter, forward gatewaytest.Forward) {
				held <- forward
				<-release
			}
			r.gateway.Inject(slices.Repeat([]gatewaytest.Fault{hold}, cap(held))...)
			r.refused(r.commitWithin(stall.Limits{Stall: 2 * time.Second}, p), fault.Unknown, "limits.stall_timeout")
			(<-held)()
			r.landedOnce()
		})
	}
}
