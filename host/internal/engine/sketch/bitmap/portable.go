package bitmap

import (
	"errors"
	"math"
	"math/bits"
	"slices"
)

// The portable format of a 32-bit Roaring bitmap.
const (
	cookieWithoutRuns, cookieWithRuns = 12346, 12347
	maxContainers                     = 1 << 16
	maxArrayValues                    = 4096
	bitsetBytes                       = 8192
	// fewContainers have no list of offsets, if the cookie allows runs.
	fewContainers = 3
)

// EmptyPortable is a 32-bit bitmap with no values.
const EmptyPortable = "\x3a\x30\x00\x00\x00\x00\x00\x00"

var (
	errCutShort  = errors.New("it is cut short")
	errUnordered = errors.New("its values are out of order")
	errMiscount  = errors.New("a container does not have as many values as it counts")
)

func uint16At(data []byte, i int) int { return int(le.Uint16(data[2*i:])) }

// CheckPortable returns the size of the sound bitmap that data starts with. The
// library trusts what it reads, and its own check is quadratic in the number of
// runs and lets one wrap around.
func CheckPortable(data []byte) (size int, err error) {
	return walkPortable(data, func(container) {})
}

func readPortable(data []byte) (containers []container, err error) {
	_, err = walkPortable(data, func(c container) { containers = append(containers, c) })
	return containers, err
}

// walkPortable visits each container once it is checked, and returns the bitmap's size.
func walkPortable(data []byte, visit func(container)) (size int, err error) {
	if len(data) < 8 {
		return 0, errCutShort
	}
	var containers, runFlagBytes int
	hasOffsets := true
	switch cookie := le.Uint32(data); {
	case cookie == cookieWithoutRuns && le.Uint32(data[4:]) <= maxContainers:
		containers, size = int(le.Uint32(data[4:])), 8
	case cookie&math.MaxUint16 == cookieWithRuns:
		containers = int(cookie>>16) + 1
		runFlagBytes, hasOffsets = (containers+7)/8, containers > fewContainers
		size = 4 + runFlagBytes
	default:
		return 0, errors.New("it does not start as a Roaring bitmap does")
	}
	headers := data[min(size, len(data)):]
	size += 4 * containers
	if hasOffsets {
		size += 4 * containers
	}
	if size > len(data) {
		return 0, errCutShort
	}
	for i := range containers {
		if i > 0 && uint16At(headers, 2*i) <= uint16At(headers, 2*i-2) {
			return 0, errUnordered
		}
		c := container{key: uint64(uint16At(headers, 2*i)), values: uint16At(headers, 2*i+1) + 1, kind: array}
		if runFlagBytes > 0 && data[4+i/8]>>(i%8)&1 == 1 {
			c.kind = runs
		} else if c.values > maxArrayValues {
			c.kind = bitset
		}
		if err := c.takeBody(data[size:]); err != nil {
			return 0, err
		}
		visit(c)
		size += len(c.body)
	}
	return size, nil
}

// writePortable keeps the low 16 bits of each container's key.
func writePortable(containers ...container) []byte {
	var data []byte
	hasRuns := slices.ContainsFunc(containers, func(c container) bool { return c.kind == runs })
	if hasRuns {
		data = le.AppendUint32(data, cookieWithRuns|uint32(len(containers)-1)<<16)
		data = append(data, make([]byte, (len(containers)+7)/8)...)
	} else {
		data = le.AppendUint32(data, cookieWithoutRuns)
		data = le.AppendUint32(data, uint32(len(containers)))
	}
	for i, c := range containers {
		if c.kind == runs {
			data[4+i/8] |= 1 << (i % 8)
		}
		data = le.AppendUint16(data, uint16(c.key))
		data = le.AppendUint16(data, uint16(c.values-1))
	}
	if !hasRuns || len(containers) > fewContainers {
		offset := len(data) + 4*len(containers)
		for _, c := range containers {
			data = le.AppendUint32(data, uint32(offset))
			offset += len(c.body)
		}
	}
	for _, c := range containers {
		data = append(data, c.body...)
	}
	return data
}

// takeBody checks the body that data starts with.
func (c *container) takeBody(data []byte) error {
	check := [...]func([]byte, int) (int, error){runs: checkRuns, bitset: checkBitset, array: checkArray}[c.kind]
	size, err := check(data, c.values)
	c.body = data[:size]
	return err
}

func checkArray(data []byte, values int) (int, error) {
	if len(data) < 2*values {
		return 0, errCutShort
	}
	for i := 1; i < values; i++ {
		if uint16At(data, i) <= uint16At(data, i-1) {
			return 0, errUnordered
		}
	}
	return 2 * values, nil
}

func checkBitset(data []byte, values int) (int, error) {
	if len(data) < bitsetBytes {
		return 0, errCutShort
	}
	for i := 0; i < bitsetBytes; i += 8 {
		values -= bits.OnesCount64(le.Uint64(data[i:]))
	}
	if values != 0 {
		return 0, errMiscount
	}
	return bitsetBytes, nil
}

func checkRuns(data []byte, values int) (int, error) {
	if len(data) < 2 || len(data) < 2+4*uint16At(data, 0) {
		return 0, errCutShort
	}
	runs, end := uint16At(data, 0), -1
	for i := range runs {
		start, length := uint16At(data, 1+2*i), uint16At(data, 2+2*i)+1
		if start <= end {
			return 0, errUnordered
		}
		end = start + length
		values -= length
		if end > math.MaxUint16+1 {
			return 0, errors.New("a run goes past the end of its container")
		}
	}
	if values != 0 {
		return 0, errMiscount
	}
	return 2 + 4*runs, nil
}
