package fileindex

import (
	"errors"
	"unsafe"
)

// memory is a task's share of the budget. A rewrite.Workspace is one.
type memory interface {
	Room() int64
	Charge(bytes int64) error
}

var errNoRoom = errors.New(
	"it does not fit in memory; raise --memory-limit or limits.memory, or lower the table's target-file-size")

// account is the memory of one purpose. Once it has been refused any, it gets no more, and
// err says why. So a builder can go on without a check at each step, and is judged at the end.
type account struct {
	memory memory
	held   int64
	err    error
}

func (a *account) take(bytes int64) bool {
	switch {
	case a.err != nil:
	case bytes > a.memory.Room():
		a.err = errNoRoom
	default:
		a.err = a.memory.Charge(bytes)
	}
	if a.err == nil {
		a.held += bytes
	}
	return a.err == nil
}

func (a *account) giveBack(bytes int64) {
	_ = a.memory.Charge(-bytes) // giving back cannot fail
	a.held -= bytes
}

func (a *account) release() { a.giveBack(a.held) }

func bytesOf[T any](count int) int64 {
	var element T
	return int64(count) * int64(unsafe.Sizeof(element))
}

// allocate returns so many zeros, or nil if there is no room for them.
func allocate[T any](a *account, count int) []T {
	if !a.take(bytesOf[T](count)) {
		return nil
	}
	return make([]T, count)
}

// free gives back what allocate or extend returned.
func free[T any](a *account, s *[]T) {
	a.giveBack(bytesOf[T](cap(*s)))
	*s = nil
}

// extend appends to a slice, unless there is no room for that.
func extend[T any](a *account, s *[]T, more ...T) {
	if needed := len(*s) + len(more); needed > cap(*s) {
		larger := allocate[T](a, needed+needed/4+16)
		if larger == nil {
			return
		}
		larger = append(larger[:0], *s...)
		free(a, s)
		*s = larger
	}
	*s = append(*s, more...)
}
