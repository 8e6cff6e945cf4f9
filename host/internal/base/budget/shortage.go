package budget

import (
	"regexp"
	"strconv"
	"sync"
)

// Shortage gathers the needs of a job's tasks, so that the job can state one limit that suffices for all.
// It is safe for concurrent use, and the zero value has none.
type Shortage struct {
	mu      sync.Mutex
	largest *TooLargeError
}

// Note takes in a task's need. One that is unknown counts as the largest.
func (s *Shortage) Note(need *TooLargeError) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.largest == nil || need.Enough == 0 || s.largest.Enough > 0 && need.Enough > s.largest.Enough {
		s.largest = need
	}
}

// Err returns the largest need, or nil if there is none.
func (s *Shortage) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.largest == nil {
		return nil
	}
	return s.largest
}

var statedNeed = regexp.MustCompile(`this needs (\d{1,12}) MiB of memory`)

// EnoughIn returns the need that the message of a TooLargeError states, if it states one.
func EnoughIn(message string) (bytes int64, ok bool) {
	found := statedNeed.FindStringSubmatch(message)
	if found == nil {
		return 0, false
	}
	mib, err := strconv.ParseInt(found[1], 10, 64)
	return mib << 20, err == nil
}
