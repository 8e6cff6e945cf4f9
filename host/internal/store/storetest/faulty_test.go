package storetest

import (
	"errors"
	"os"
	"testing"

	"maintd/host/internal/store"
)

func TestFaultsHitOnlyTheChosenCall(t *testing.T) {
	dir, f := t.TempDir(), Wrap(store.New(nil))
	f.FailAt(2, Write, "/data-")
	f.LoseReplyAt(3, Write, "/data-")
	for _, c := range []struct {
		name          string
		fails, exists bool
	}{{"data-1", false, true}, {"other", false, true}, {"data-2", true, false}, {"data-3", true, true}, {"data-4", false, true}} {
		err := f.Write(t.Context(), store.Join(dir, c.name), nil)
		_, statErr := os.Stat(store.Join(dir, c.name))
		if errors.Is(err, ErrInjected) != c.fails || (statErr == nil) != c.exists {
			t.Errorf("%+v: write gave %v, and stat %v", c, err, statErr)
		}
	}
	if len(f.Calls()) != 5 {
		t.Errorf("recorded %v", f.Calls())
	}
}

func TestHookCanPlayARival(t *testing.T) {
	location, f := t.TempDir()+"/snapshot-1", Wrap(store.New(nil))
	f.Before(1, WriteIfAbsent, "", func(call Call) error { return f.Write(t.Context(), call.Location, nil) })
	if err := f.WriteIfAbsent(t.Context(), location, nil); !errors.Is(err, store.ErrExists) {
		t.Errorf("got %v; want ErrExists", err)
	}
}

func TestWriterThatMetAFaultPublishesNothing(t *testing.T) {
	for _, op := range []Op{WriterWrite, WriterClose} {
		dir, f := t.TempDir(), Wrap(store.New(nil))
		f.FailAt(Every, op, "")
		w, err := f.Create(t.Context(), dir+"/f")
		if err != nil {
			t.Fatal(err)
		}
		_, _ = w.Write([]byte("x"))
		err = w.Close()
		if left, _ := os.ReadDir(dir); err == nil || len(left) > 0 {
			t.Errorf("%s: Close gave %v and left %v", op, err, left)
		}
	}
}
