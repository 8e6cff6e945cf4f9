// Package inflate reads a compressed stream of unknown size without paying for a bomb.
package inflate

import (
	"bytes"
	"errors"
	"io"
)

// trusted is how much is kept before the whole is known to be within its limit.
const trusted = 16 << 20

// ErrTooLarge means that a stream holds more than its limit.
var ErrTooLarge = errors.New("the stream is too large")

// All returns what the stream that open starts holds, in buffer if it is small.
// A large one is measured first, and then read again into memory of its size.
func All(open func() (io.Reader, error), limit int64, buffer *bytes.Buffer) ([]byte, error) {
	stream, err := open()
	if err != nil {
		return nil, err
	}
	buffer.Reset()
	first := min(trusted, limit)
	if n, err := buffer.ReadFrom(io.LimitReader(stream, first)); err != nil || n < first {
		return buffer.Bytes(), err
	}
	rest, err := io.Copy(io.Discard, io.LimitReader(stream, limit-first+1))
	if err != nil {
		return nil, err
	}
	if first+rest > limit {
		return nil, ErrTooLarge
	}
	if stream, err = open(); err != nil {
		return nil, err
	}
	whole := make([]byte, first+rest)
	_, err = io.ReadFull(stream, whole)
	return whole, err
}
