// Package storetest injects faults into a store.Store.
package storetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"maintd/host/internal/store"
)

// ErrInjected is the cause of every fault from FailAt and LoseReplyAt.
var ErrInjected = errors.New("injected fault")

// Op is a kind of call.
type Op string

// The calls of a Store, then those of a Writer.
const (
	Any           Op = ""
	Read          Op = "Read"
	ReadAt        Op = "ReadAt"
	Stat          Op = "Stat"
	List          Op = "List"
	Create        Op = "Create"
	Write         Op = "Write"
	WriteIfAbsent Op = "WriteIfAbsent"
	Delete        Op = "Delete"
	Move          Op = "Move"         // its location is the source
	CopyIfAbsent  Op = "CopyIfAbsent" // its location is the target
	WriterWrite   Op = "Writer.Write"
	WriterClose   Op = "Writer.Close"
)

// Every stands for the number of a call, to pick all that match.
const Every = 0

// Call is one call that was made.
type Call struct {
	Op       Op
	Location string
}

// Faulty is a Store that fails on demand. Each rule picks the n-th call, counted
// from 1 since the rule was added, that is an op on a location containing a text.
type Faulty struct {
	inner store.Store

	mu    sync.Mutex
	rules []*rule
	calls []Call
}

type rule struct {
	n, seen   int
	op        Op
	text      string
	hook      func(Call) error
	loseReply bool
}

// Wrap returns a Faulty with no rules.
func Wrap(inner store.Store) *Faulty { return &Faulty{inner: inner} }

// FailAt fails a call before it has any effect.
func (f *Faulty) FailAt(n int, op Op, text string) {
	f.Before(n, op, text, func(Call) error { return ErrInjected })
}

// LoseReplyAt lets a call take effect and then fails it.
func (f *Faulty) LoseReplyAt(n int, op Op, text string) {
	f.add(&rule{n: n, op: op, text: text, loseReply: true})
}

// Before runs a hook ahead of a call, which fails if the hook does. The hook may use the store.
func (f *Faulty) Before(n int, op Op, text string, hook func(Call) error) {
	f.add(&rule{n: n, op: op, text: text, hook: hook})
}

// Heal removes all rules.
func (f *Faulty) Heal() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.rules = nil
}

// Calls returns the calls so far, failed ones too.
func (f *Faulty) Calls() []Call {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.calls)
}

func (f *Faulty) add(r *rule) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.rules = append(f.rules, r)
}

func (f *Faulty) record(call Call) (due []*rule) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calls = append(f.calls, call)
	for _, r := range f.rules {
		if (r.op == Any || r.op == call.Op) && strings.Contains(call.Location, r.text) {
			r.seen++
			if r.n == Every || r.n == r.seen {
				due = append(due, r)
			}
		}
	}
	return due
}

func (f *Faulty) do(op Op, location string, action func() error) error {
	call, lost := Call{op, location}, false
	for _, r := range f.record(call) {
		if r.loseReply {
			lost = true
		} else if err := r.hook(call); err != nil {
			return fmt.Errorf("%s %s: %w", op, location, err)
		}
	}
	err := action()
	if lost {
		return fmt.Errorf("%s %s: reply lost: %w", op, location, ErrInjected)
	}
	return err
}

func result[T any](f *Faulty, op Op, location string, action func() (T, error)) (T, error) {
	var value, none T
	if err := f.do(op, location, func() (err error) { value, err = action(); return err }); err != nil {
		return none, err
	}
	return value, nil
}

func (f *Faulty) Read(ctx context.Context, location string, limit int64) ([]byte, error) {
	return result(f, Read, location, func() ([]byte, error) { return f.inner.Read(ctx, location, limit) })
}

func (f *Faulty) ReadAt(ctx context.Context, location string, p []byte, offset int64) error {
	return f.do(ReadAt, location, func() error { return f.inner.ReadAt(ctx, location, p, offset) })
}

func (f *Faulty) Stat(ctx context.Context, location string) (store.Entry, error) {
	return result(f, Stat, location, func() (store.Entry, error) { return f.inner.Stat(ctx, location) })
}

func (f *Faulty) List(ctx context.Context, dir string) ([]store.Entry, error) {
	return result(f, List, dir, func() ([]store.Entry, error) { return f.inner.List(ctx, dir) })
}

// ListEach counts as List.
func (f *Faulty) ListEach(ctx context.Context, dir string, visit func(store.Entry)) error {
	return f.do(List, dir, func() error { return f.inner.ListEach(ctx, dir, visit) })
}

func (f *Faulty) Create(ctx context.Context, location string) (store.Writer, error) {
	w := &writer{faulty: f, location: location}
	if err := f.do(Create, location, func() (err error) { w.Writer, err = f.inner.Create(ctx, location); return err }); err != nil {
		if w.Writer != nil {
			w.Abort()
		}
		return nil, err
	}
	return w, nil
}

func (f *Faulty) Write(ctx context.Context, location string, data []byte) error {
	return f.do(Write, location, func() error { return f.inner.Write(ctx, location, data) })
}

func (f *Faulty) WriteIfAbsent(ctx context.Context, location string, data []byte) error {
	return f.do(WriteIfAbsent, location, func() error { return f.inner.WriteIfAbsent(ctx, location, data) })
}

func (f *Faulty) Delete(ctx context.Context, location string) error {
	return f.do(Delete, location, func() error { return f.inner.Delete(ctx, location) })
}

func (f *Faulty) Move(ctx context.Context, from, to string) error {
	return f.do(Move, from, func() error { return f.inner.Move(ctx, from, to) })
}

func (f *Faulty) CheckDeletes(ctx context.Context, location string) error {
	return f.inner.CheckDeletes(ctx, location)
}

func (f *Faulty) CopyIfAbsent(ctx context.Context, from, to string) error {
	return f.do(CopyIfAbsent, to, func() error { return f.inner.CopyIfAbsent(ctx, from, to) })
}

func (f *Faulty) Close() error { return f.inner.Close() }

// writer discards its file on a fault, as a real one does.
type writer struct {
	store.Writer
	faulty   *Faulty
	location string
}

func (w *writer) Write(p []byte) (int, error) {
	n, err := result(w.faulty, WriterWrite, w.location, func() (int, error) { return w.Writer.Write(p) })
	if err != nil {
		w.Abort()
	}
	return n, err
}

func (w *writer) Close() error {
	defer w.Abort()
	return w.faulty.do(WriterClose, w.location, w.Writer.Close)
}
