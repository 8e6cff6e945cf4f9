package spill

import (
	"bytes"
	"os"
	"sync/atomic"
	"testing"
)

func TestAChangedByteIsNeverReadBack(t *testing.T) {
	disk := Disk{Dir: t.TempDir(), Limit: 1 << 20, Used: new(atomic.Int64)}
	f, want := disk.NewFile(), bytes.Repeat([]byte("rows "), 20)
	var scratch Scratch
	if err := f.Append(&scratch, want); err != nil {
		t.Fatal(err)
	}
	if names, err := os.ReadDir(disk.Dir); err != nil || len(names) > 0 {
		t.Errorf("the folder holds %v: %v", names, err)
	}
	flip := func(at int64) {
		var b [1]byte
		_, _ = f.file.ReadAt(b[:], at)
		b[0] ^= 4
		_, _ = f.file.WriteAt(b[:], at)
	}
	for at := range f.Size() {
		flip(at)
		if _, _, err := f.Read(&scratch, 0); err == nil {
			t.Errorf("byte %d changed unnoticed", at)
		}
		flip(at)
	}
	if got, next, err := f.Read(&scratch, 0); err != nil || !bytes.Equal(got, want) || next != disk.Used.Load() {
		t.Errorf("got %q up to %d: %v", got, next, err)
	}
	f.Close()
	if f.Close(); disk.Used.Load() != 0 {
		t.Errorf("%d bytes are still counted", disk.Used.Load())
	}
}
