package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"maintd/host/internal/service/daemon"
)

// OnSignal ends a context at the first SIGINT or SIGTERM, which asks for a clean
// stop; a second one kills. SIGTERM lets the daemon's jobs finish.
func OnSignal(parent context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(parent)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		defer signal.Stop(signals)
		select {
		case <-ctx.Done():
		case received := <-signals:
			if received == syscall.SIGTERM {
				cancel(daemon.ErrDrain)
			}
			cancel(nil)
		}
	}()
	return ctx, func() { cancel(nil) }
}
