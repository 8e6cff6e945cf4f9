// Package pq reads and writes Parquet files as column batches, and moves pages
// from one file to another.
//
// Every size is checked before memory is spent on it. The bare numbers beside
// Thrift records are the field ids of parquet.thrift.
package pq

import (
	"cmp"
	"slices"
)

const (
	magic          = "PAR1"
	encryptedMagic = "PARE"
	trailerBytes   = 8 // the footer's length, then the magic
)

// Page types.
const (
	dataPage       = 0
	dictionaryPage = 2
	dataPageV2     = 3
)

// Encodings.
const (
	plain                = 0
	plainDictionary      = 2
	runLength            = 3
	bitPacked            = 4
	deltaBinaryPacked    = 5
	deltaLengthByteArray = 6
	deltaByteArray       = 7
	rleDictionary        = 8
	byteStreamSplit      = 9
)

// Repetitions.
const (
	required = 0
	optional = 1
	repeated = 2
)

// Converted types, the older annotations.
const (
	convertedUTF8            = 0
	convertedMap             = 1
	convertedMapKeyValue     = 2
	convertedList            = 3
	convertedDecimal         = 5
	convertedDate            = 6
	convertedTimeMillis      = 7
	convertedTimeMicros      = 8
	convertedTimestampMillis = 9
	convertedTimestampMicros = 10
	convertedUint8           = 11
	convertedUint64          = 14
	convertedInt8            = 15
	convertedInt16           = 16
	convertedInterval        = 21
)

// Logical types.
const (
	logicalString    = 1
	logicalMap       = 2
	logicalList      = 3
	logicalDecimal   = 5
	logicalDate      = 6
	logicalTime      = 7
	logicalTimestamp = 8
	logicalInteger   = 10
	logicalUUID      = 14
	logicalFloat16   = 15
	logicalVariant   = 16
)

// Resources is what a reader or writer may use of the machine.
type Resources interface {
	// Charge asks for more memory before it is allocated, or gives some back.
	Charge(bytes int64) error
	// Each calls work for 0..n, on as many threads as are free.
	Each(n int, work func(i int) error) error
}

// heaviestFirst calls work for first..end on the free threads. Starting with the
// largest keeps one thread from finishing long after the others.
func heaviestFirst(resources Resources, first, end int, weight func(i int) int64, work func(i int) error) error {
	order := make([]int, end-first)
	for i := range order {
		order[i] = first + i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(weight(b), weight(a)) })
	return resources.Each(len(order), func(i int) error { return work(order[i]) })
}

// holding is the most memory that one owner of reused buffers has needed.
type holding struct{ bytes int64 }

func (h *holding) raise(resources Resources, bytes int64) error {
	if bytes <= h.bytes {
		return nil
	}
	if err := resources.Charge(bytes - h.bytes); err != nil {
		return err
	}
	h.bytes = bytes
	return nil
}

func (h *holding) release(resources Resources) {
	_ = resources.Charge(-h.bytes) // giving back cannot fail
	h.bytes = 0
}

// buffer is reused memory that is charged for.
type buffer struct {
	holding
	data []byte
}

// resize sets the length, and loses the contents if the buffer has to grow.
func (b *buffer) resize(resources Resources, n int64) error {
	if n > int64(cap(b.data)) {
		room := n + min(n/8, 1<<20)
		if err := b.raise(resources, room); err != nil {
			return err
		}
		b.data = make([]byte, room)
	}
	b.data = b.data[:n]
	return nil
}
