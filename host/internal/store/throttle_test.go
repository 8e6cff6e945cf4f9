package store

import (
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// limitedService takes so many requests in each tenth of a second, and answers others with its status.
type limitedService struct {
	status, perWindow int

	mu                      sync.Mutex
	window                  time.Time
	inWindow, taken, denied int
}

func (s *limitedService) send(*http.Request) (*http.Response, error) {
	time.Sleep(5 * time.Millisecond)
	s.mu.Lock()
	defer s.mu.Unlock()
	if now := time.Now().Truncate(100 * time.Millisecond); now != s.window {
		s.window, s.inWindow = now, 0
	}
	s.inWindow++
	if s.inWindow > s.perWindow {
		s.denied++
		return &http.Response{StatusCode: s.status}, nil
	}
	s.taken++
	return &http.Response{StatusCode: http.StatusOK}, nil
}

// hammer sends requests from 16 goroutines for ten seconds of the test's own clock.
func hammer(t *testing.T, send func(*http.Request) (*http.Response, error)) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://127.0.0.1/", nil)
	check(t, err)
	end := time.Now().Add(10 * time.Second)
	var senders sync.WaitGroup
	for range 16 {
		senders.Go(func() {
			for time.Now().Before(end) {
				_, _ = send(request)
			}
		})
	}
	senders.Wait()
}

func TestRequestsSlowDownToWhatTheStoreTakesAndRecover(t *testing.T) {
	for _, status := range []int{http.StatusServiceUnavailable, http.StatusTooManyRequests} {
		synctest.Test(t, func(t *testing.T) {
			// Unpaced, 32,000 requests would be sent, and 30,000 refused.
			service := &limitedService{status: status, perWindow: 20}
			send := throttled(service.send)
			hammer(t, send)
			if service.denied > service.taken/4 || service.taken < 1000 {
				t.Errorf("status %d: %d requests were taken and %d refused; want over 1000 taken, and a quarter as many refused at most",
					status, service.taken, service.denied)
			}
			service.perWindow, service.taken = 1000, 0
			hammer(t, send)
			if service.taken < 20_000 {
				t.Errorf("status %d: once the limit was lifted, %d requests were taken; want most of 32,000", status, service.taken)
			}
		})
	}
}

func TestRetryAfterHoldsEveryRequestForABoundedTime(t *testing.T) {
	for header, want := range map[string]time.Duration{"2": 2 * time.Second, "3600": longestRetryAfter, "soon": 0} {
		synctest.Test(t, func(t *testing.T) {
			send := throttled(func(*http.Request) (*http.Response, error) {
				return &http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {header}}}, nil
			})
			start := time.Now()
			for range 2 {
				_, _ = send(&http.Request{})
			}
			if got := time.Since(start); got != want {
				t.Errorf("after Retry-After: %s, the next request waited %v; want %v", header, got, want)
			}
		})
	}
}
