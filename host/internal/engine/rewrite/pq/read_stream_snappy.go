package pq

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
)

// Parquet stores Snappy as one block, which libraries only decompress whole. A block is a
// sequence of literals and of copies of earlier output, so it can be streamed by keeping as much
// output as its copies reach back. For Google's encoder that is 64 KiB.

var errSnappy = errors.New("a page's Snappy data is damaged")

// snappyElement is a copy from so far back or, if the offset is 0, a literal.
type snappyElement struct{ length, offset int }

func readSnappyElement(r *bufio.Reader) (e snappyElement, err error) {
	tag, err := r.ReadByte()
	if err != nil {
		return e, err
	}
	kind, high := tag&3, int(tag>>2)
	follows := [...]int{max(high-59, 0), 1, 2, 4}[kind]
	var number int
	for i := range follows {
		b, err := r.ReadByte()
		if err != nil {
			return e, err
		}
		number |= int(b) << (8 * i)
	}
	switch {
	case kind == 0 && follows == 0:
		return snappyElement{length: high + 1}, nil
	case kind == 0:
		return snappyElement{length: number + 1}, nil
	case kind == 1:
		e = snappyElement{length: 4 + high&7, offset: high>>3<<8 | number}
	default:
		e = snappyElement{length: high + 1, offset: number}
	}
	if e.offset == 0 {
		return e, errSnappy
	}
	return e, nil
}

// snappyReach checks a block that decompresses to the given size, and returns how far its copies reach back.
func snappyReach(r *bufio.Reader, size int) (reach int, err error) {
	if stated, err := binary.ReadUvarint(r); err != nil || stated != uint64(size) {
		return 0, errPageSize
	}
	for made := 0; made < size; {
		e, err := readSnappyElement(r)
		if err == nil && e.offset == 0 {
			_, err = r.Discard(e.length)
		}
		if err != nil {
			return 0, err
		}
		if e.offset > made || e.length > size-made {
			return 0, errSnappy
		}
		made, reach = made+e.length, max(reach, e.offset)
	}
	if _, err := r.ReadByte(); !errors.Is(err, io.EOF) {
		return 0, errSnappy
	}
	return reach, nil
}

func snappyHistoryBytes(reach, size int) int { return min(2*reach+minStreamBuffer, size) }

// snappyStream decompresses a block that snappyReach has checked.
type snappyStream struct {
	source  *bufio.Reader
	reach   int
	left    int           // bytes yet to be made
	element snappyElement // what remains of the current one
	history []byte
	given   int // of the history
}

func newSnappyStream(source *bufio.Reader, reach, size int) (*snappyStream, error) {
	_, err := binary.ReadUvarint(source)
	return &snappyStream{source: source, reach: reach, left: size, history: make([]byte, 0, snappyHistoryBytes(reach, size))}, err
}

func (s *snappyStream) Read(into []byte) (int, error) {
	if s.given == len(s.history) {
		if s.left == 0 {
			return 0, io.EOF
		}
		if err := s.refill(); err != nil {
			return 0, err
		}
	}
	n := copy(into, s.history[s.given:])
	s.given += n
	return n, nil
}

func (s *snappyStream) refill() (err error) {
	s.history = append(s.history[:0], s.history[max(len(s.history)-s.reach, 0):]...)
	s.given = len(s.history)
	for e := &s.element; s.left > 0 && len(s.history) < cap(s.history); {
		if e.length == 0 {
			if *e, err = readSnappyElement(s.source); err != nil {
				return err
			}
		}
		start := len(s.history)
		n := min(e.length, cap(s.history)-start, s.left)
		s.history = s.history[:start+n]
		switch {
		case e.offset == 0:
			if _, err := io.ReadFull(s.source, s.history[start:]); err != nil {
				return err
			}
		case e.offset > start:
			return errSnappy
		default:
			for at := start; at < start+n; { // a copy may overlap what it makes
				at += copy(s.history[at:], s.history[start-e.offset:at])
			}
		}
		e.length, s.left = e.length-n, s.left-n
	}
	return nil
}
