package inflate

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"
)

func TestAllReadsUpToTheLimit(t *testing.T) {
	const limit = trusted + 100
	data := make([]byte, limit+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for _, size := range []int{0, 10, trusted, limit, limit + 1} {
		got, err := All(func() (io.Reader, error) { return bytes.NewReader(data[:size]), nil }, limit, new(bytes.Buffer))
		if size > limit {
			if !errors.Is(err, ErrTooLarge) {
				t.Errorf("%d bytes gave %v", size, err)
			}
		} else if err != nil || !bytes.Equal(got, data[:size]) {
			t.Errorf("%d bytes gave %d and %v", size, len(got), err)
		}
	}
}
