// Package budget shares one memory limit among all the tasks of a process.
package budget

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// ErrContended tells a task that it cannot grow because every other holder of
// memory waits to grow too. It must release what it holds and reserve afresh.
var ErrContended = errors.New("all tasks that hold memory are waiting for more")

// TooLargeError reports a need that the whole budget could not meet.
// It is about the budget, and says nothing against the file that was being read.
type TooLargeError struct {
	Limit int64
	// Enough is a limit with which the same work succeeds, or 0 if none is known.
	Enough int64
}

func (e *TooLargeError) Error() string {
	const mib = 1 << 20
	need := "a larger amount"
	if e.Enough > 0 {
		need = fmt.Sprintf("%d MiB", (e.Enough+mib-1)/mib)
	}
	return fmt.Sprintf("this needs %s of memory and the limit is %.6g MiB; raise --memory-limit or limits.memory", need, float64(e.Limit)/mib)
}

// Budget is an amount of memory. It is safe for concurrent use.
type Budget struct {
	limit int64

	mu      sync.Mutex
	used    int64
	holders int
	growing []*request // served first, in any order: their tasks hold memory already
	queued  []*request // served in order, so that a large task is not starved
}

type request struct {
	isUrgent bool
	bytes    int64
	answer   chan error
}

type urgencyKey struct{}

// Urgent returns a context whose reservations go ahead of those that wait without it.
func Urgent(ctx context.Context) context.Context { return context.WithValue(ctx, urgencyKey{}, true) }

// New returns a budget of the given size.
func New(bytes int64) *Budget { return &Budget{limit: bytes} }

// Limit returns the size of the budget.
func (b *Budget) Limit() int64 { return b.limit }

// Used returns how much is reserved now.
func (b *Budget) Used() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used
}

// Reserve waits until there is room. A task holds one reservation at a time,
// and grows it if it needs more.
func (b *Budget) Reserve(ctx context.Context, bytes int64) (*Reservation, error) {
	if bytes > b.limit {
		return nil, &TooLargeError{Limit: b.limit}
	}
	if err := b.await(ctx, &b.queued, bytes); err != nil {
		return nil, err
	}
	return &Reservation{budget: b, bytes: bytes}, nil
}

func (b *Budget) await(ctx context.Context, queue *[]*request, bytes int64) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	r := &request{bytes: bytes, answer: make(chan error, 1), isUrgent: ctx.Value(urgencyKey{}) != nil}
	b.update(func() {
		place := len(*queue)
		for r.isUrgent && place > 0 && !(*queue)[place-1].isUrgent {
			place--
		}
		*queue = slices.Insert(*queue, place, r)
	})
	select {
	case err := <-r.answer:
		return err
	case <-ctx.Done():
		b.update(func() {
			if i := slices.Index(*queue, r); i >= 0 {
				*queue = slices.Delete(*queue, i, i+1)
				r.answer <- ctx.Err()
			}
		})
		return <-r.answer
	}
}

// update makes a change, then answers every request that can be answered.
func (b *Budget) update(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
	b.growing = slices.DeleteFunc(b.growing, b.grant)
	if n := len(b.growing); n > 0 && n >= b.holders {
		b.growing[n-1].answer <- ErrContended
		b.growing = b.growing[:n-1]
		return
	}
	for len(b.growing) == 0 && len(b.queued) > 0 && b.grant(b.queued[0]) {
		b.queued = b.queued[1:]
		b.holders++
	}
}

func (b *Budget) grant(r *request) bool {
	if r.bytes > b.limit-b.used {
		return false
	}
	b.used += r.bytes
	r.answer <- nil
	return true
}

// Reservation is one task's share. One goroutine uses it at a time.
type Reservation struct {
	budget   *Budget
	bytes    int64
	released bool
}

// Bytes returns the size of the share.
func (r *Reservation) Bytes() int64 { return r.bytes }

// GrowTo raises the share to the given size, and waits for room as long as some
// other task can still release any. Otherwise it returns ErrContended.
func (r *Reservation) GrowTo(ctx context.Context, bytes int64) error {
	if bytes <= r.bytes {
		return nil
	}
	if bytes > r.budget.limit {
		return &TooLargeError{Limit: r.budget.limit}
	}
	if err := r.budget.await(ctx, &r.budget.growing, bytes-r.bytes); err != nil {
		return err
	}
	r.bytes = bytes
	return nil
}

// Release returns the share. Later calls do nothing.
func (r *Reservation) Release() {
	if r.released {
		return
	}
	r.released = true
	r.budget.update(func() {
		r.budget.used -= r.bytes
		r.budget.holders--
	})
}
