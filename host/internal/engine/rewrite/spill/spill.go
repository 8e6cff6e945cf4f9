// Package spill keeps what does not fit in memory on local disk, as compressed
// and checksummed frames in files that have no name and so cannot be left behind.
package spill

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/klauspost/compress/s2"
	"github.com/zeebo/xxh3"
)

// A frame starts with its length and its hash. The format needs no version, as
// only the process that wrote a file can reach it.
const headerBytes = 16

var errDamaged = errors.New("a spill file did not read back as it was written; check the disk of limits.spill_dir")

// Disk is a folder, and a limit on what the files in it take together.
type Disk struct {
	Dir   string // empty for the system's temporary folder
	Limit int64
	Used  *atomic.Int64
}

// Scratch is memory that calls to files may share. Its zero value is ready.
type Scratch struct{ stored, plain []byte }

// Bytes returns the memory that it holds.
func (s *Scratch) Bytes() int64 { return int64(cap(s.stored) + cap(s.plain)) }

// Frame returns an empty buffer in which to build a frame of about the given size.
func (s *Scratch) Frame(size int) []byte {
	s.plain = slices.Grow(s.plain[:0], size)
	return s.plain
}

// File is a sequence of frames. One that is never closed is freed once it is unreachable.
type File struct{ *state }

type state struct {
	disk Disk
	file *os.File // nil until the first frame
	size atomic.Int64
}

// NewFile returns an empty file.
func (d Disk) NewFile() *File {
	f := &File{&state{disk: d}}
	runtime.AddCleanup(f, (*state).Close, f.state)
	return f
}

func (s *state) create() error {
	file, err := os.CreateTemp(s.disk.Dir, "maintd-spill-")
	if err != nil {
		return err
	}
	if err := os.Remove(file.Name()); err != nil {
		return errors.Join(err, file.Close())
	}
	s.file = file
	return nil
}

// Size returns the offset at which the next frame would start.
func (f *File) Size() int64 { return f.size.Load() }

// Append adds a frame.
func (f *File) Append(scratch *Scratch, frame []byte) error {
	defer runtime.KeepAlive(f)
	bound := s2.MaxEncodedLen(len(frame))
	if bound < 0 {
		return fmt.Errorf("a row of %d bytes is too large to spill", len(frame))
	}
	scratch.stored = slices.Grow(scratch.stored[:0], headerBytes+bound)[:headerBytes+bound]
	body := s2.Encode(scratch.stored[headerBytes:], frame)
	stored := scratch.stored[:headerBytes+len(body)]
	binary.LittleEndian.PutUint64(stored, uint64(len(body)))
	binary.LittleEndian.PutUint64(stored[8:], xxh3.Hash(body))

	size := int64(len(stored))
	offset := f.size.Add(size) - size
	if f.disk.Used.Add(size) > f.disk.Limit {
		return fmt.Errorf("spilling to disk needs more than the limit of %.6g MiB; raise limits.spill_size, or --memory-limit to spill less",
			float64(f.disk.Limit)/(1<<20))
	}
	var err error
	if f.file == nil {
		err = f.create()
	}
	if err == nil {
		_, err = f.file.WriteAt(stored, offset)
	}
	if err != nil {
		return fmt.Errorf("cannot spill to %s; make room there or set limits.spill_dir: %w", cmp.Or(f.disk.Dir, os.TempDir()), err)
	}
	return nil
}

// Read returns the frame at an offset, which is valid until scratch is used
// again, and the offset of the next.
func (f *File) Read(scratch *Scratch, offset int64) (frame []byte, next int64, err error) {
	defer runtime.KeepAlive(f)
	var header [headerBytes]byte
	if _, err := f.file.ReadAt(header[:], offset); err != nil {
		return nil, 0, fmt.Errorf("reading a spill file: %w", err)
	}
	offset += headerBytes
	size := int64(binary.LittleEndian.Uint64(header[:]))
	if size < 0 || size > f.Size()-offset {
		return nil, 0, errDamaged
	}
	scratch.stored = slices.Grow(scratch.stored[:0], int(size))[:size]
	if _, err := f.file.ReadAt(scratch.stored, offset); err != nil {
		return nil, 0, fmt.Errorf("reading a spill file: %w", err)
	}
	if xxh3.Hash(scratch.stored) != binary.LittleEndian.Uint64(header[8:]) {
		return nil, 0, errDamaged
	}
	if scratch.plain, err = s2.Decode(scratch.plain[:cap(scratch.plain)], scratch.stored); err != nil {
		return nil, 0, errDamaged
	}
	return scratch.plain, offset + size, nil
}

// Close frees the file's space. Later calls do nothing.
func (s *state) Close() {
	s.disk.Used.Add(-s.size.Swap(0))
	if s.file != nil {
		_ = s.file.Close() // nothing in it is wanted any more
	}
}
