package variant

import (
	"errors"
	"slices"

	"maintd/host/internal/base/fault"
)

const metadataVersion = 1

var errMetadata = errors.New("its metadata is malformed, or lacks the name of a field")

// dictionary is a variant's metadata: the names to which its objects refer by id.
type dictionary struct {
	count, offsetSize int
	offsets, names    []byte
}

func parseDictionary(metadata []byte) (dictionary, error) {
	if len(metadata) == 0 {
		return dictionary{}, errMetadata
	}
	if version := metadata[0] & 0xF; version != metadataVersion {
		return dictionary{}, fault.Unsupportedf("its metadata is of version %d, which maintd does not know", version)
	}
	d := dictionary{offsetSize: int(metadata[0]>>6) + 1}
	offsetsAt := 1 + d.offsetSize
	if offsetsAt > len(metadata) {
		return dictionary{}, errMetadata
	}
	d.count = unsignedAt(metadata[1:], 0, d.offsetSize)
	namesAt := offsetsAt + (d.count+1)*d.offsetSize
	switch {
	case d.count == 0: // some writers leave out the only offset
		return d, nil
	case namesAt > len(metadata):
		return dictionary{}, errMetadata
	}
	d.offsets, d.names = metadata[offsetsAt:namesAt], metadata[namesAt:]
	return d, nil
}

func (d *dictionary) name(id int) ([]byte, error) {
	if id >= d.count {
		return nil, errMetadata
	}
	from, to := unsignedAt(d.offsets, id, d.offsetSize), unsignedAt(d.offsets, id+1, d.offsetSize)
	if from > to || to > len(d.names) {
		return nil, errMetadata
	}
	return d.names[from:to], nil
}

// extended encodes the dictionary with further names, which take the next ids.
func (d *dictionary) extended(more [][]byte) []byte {
	offsets := []int{0}
	for id := 0; id < d.count; id++ {
		offsets[id] = unsignedAt(d.offsets, id, d.offsetSize)
		offsets = append(offsets, unsignedAt(d.offsets, id+1, d.offsetSize))
	}
	names := slices.Clone(d.names[:offsets[d.count]])
	for _, name := range more {
		names = append(names, name...)
		offsets = append(offsets, len(names))
	}
	count := len(offsets) - 1
	size := bytesFor(max(count, len(names)))
	metadata := make([]byte, 1+size*(count+2))
	metadata[0] = byte((size-1)<<6 | metadataVersion)
	putUnsigned(metadata[1:], 0, size, count)
	for i, offset := range offsets {
		putUnsigned(metadata[1+size:], i, size, offset)
	}
	return append(metadata, names...)
}
