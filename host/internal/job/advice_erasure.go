package job

import (
	"fmt"
	"time"

	"maintd/host/internal/base/text"
)

// EraseWithinOption is how a policy gives a compaction an erasure deadline.
const EraseWithinOption = "erase-within"

// EraseWithin returns the shortest deadline that a policy has given a job's partitions, or nil. Nil stands for all partitions.
func (a *Advice) EraseWithin(partitions ChosenPartitions) (shortest *time.Duration, _ error) {
	if a == nil || len(a.Subsets) == 0 {
		return nil, nil
	}
	isUsed := map[int]bool{}
	for key := range partitions {
		isUsed[a.subsetOf(key)] = true
	}
	for i, subset := range a.Subsets {
		value, isGiven := subset.Options[EraseWithinOption]
		if !isGiven || partitions != nil && !isUsed[i] {
			continue
		}
		within, err := text.ParseDuration(value)
		if err != nil {
			return nil, fmt.Errorf("the policy's %s: %w", EraseWithinOption, err)
		}
		if shortest == nil || within < *shortest {
			shortest = &within
		}
	}
	return shortest, nil
}

// Eraser is the result of a job that can have an erasure deadline.
type Eraser interface {
	// Unerased says why overdue deletes could not be erased, or is empty.
	Unerased() string
}
