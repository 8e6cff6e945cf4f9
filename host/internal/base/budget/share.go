package budget

import (
	"context"

	"golang.org/x/sync/semaphore"
)

// Share is a budget of one job's own. It is set aside from the process's budget
// while any step of that job runs.
type Share struct {
	turn     *semaphore.Weighted // a lock that a cancelled step does not wait for
	steps    int
	reserved *Reservation
	budget   *Budget
}

// NewShare sets nothing aside yet.
func NewShare() *Share { return &Share{turn: semaphore.NewWeighted(1)} }

// Join returns the job's budget, and waits for room if this step is the only one.
func (s *Share) Join(ctx context.Context, process *Budget, bytes int64) (_ *Budget, leave func(), err error) {
	if err := s.turn.Acquire(ctx, 1); err != nil {
		return nil, nil, err
	}
	defer s.turn.Release(1)
	if s.steps == 0 {
		if s.reserved, err = process.Reserve(ctx, bytes); err != nil {
			return nil, nil, err
		}
		s.budget = New(bytes)
	}
	s.steps++
	return s.budget, s.leave, nil
}

func (s *Share) leave() {
	_ = s.turn.Acquire(context.Background(), 1) // no Join waits for room while a step runs
	defer s.turn.Release(1)
	s.steps--
	if s.steps == 0 {
		s.reserved.Release()
	}
}
