package rewrite

import (
	"cmp"
	"sync"
	"sync/atomic"

	"maintd/host/internal/engine/rewrite/pq"
)

// workerPool spreads one task's columns over the threads that other tasks leave free.
type workerPool struct {
	busy    *atomic.Int64 // threads at work in the whole engine
	threads int           // the engine's limit
	workers int           // this task's limit
}

// Each implements pq.Resources.
func (p workerPool) Each(n int, work func(i int) error) error {
	var next atomic.Int64
	failures := make([]error, max(min(p.workers, n), 1))
	run := func(failure *error) {
		defer recoverInto(failure)
		for i := int(next.Add(1)) - 1; i < n && *failure == nil; i = int(next.Add(1)) - 1 {
			*failure = work(i)
		}
	}
	var helpers sync.WaitGroup
	for helper := 1; helper < len(failures); helper++ {
		if p.busy.Add(1) > int64(p.threads) {
			p.busy.Add(-1)
			break
		}
		helpers.Go(func() {
			defer p.busy.Add(-1)
			run(&failures[helper])
		})
	}
	run(&failures[0])
	helpers.Wait()
	return cmp.Or(failures...)
}

// recoverInto turns a panic into an error: decoders panic on some damaged pages.
func recoverInto(err *error) {
	if cause := recover(); cause != nil {
		*err = pq.Undecodable(cause)
	}
}
