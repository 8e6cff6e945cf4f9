// Package blobref writes the sidecar of a primary-key table's data file that lists the
// managed blob files which its rows point into.
//
// Paimon's remove_orphan_blobs deletes every blob file that no sidecar lists. So an
// output without a complete sidecar must never be committed.
package blobref

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"slices"
	"strings"

	"maintd/host/internal/base/text"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/format/paimon/tableschema"
)

const (
	magic         = 0x50424c52 // PBLR
	version       = 1
	managedSuffix = ".managed.blob"
	// bytesPerPath is about what a path costs in a map, besides its text.
	bytesPerPath = 96
)

// NewSidecar returns nil for a table without managed blobs.
func NewSidecar(s *tableschema.Schema) *rewrite.Sidecar {
	if len(s.ManagedBlobs) == 0 {
		return nil
	}
	build := func(ctx context.Context, w *rewrite.Workspace, file rewrite.Input) ([]byte, error) {
		paths, err := referencedPaths(ctx, w, file, s)
		if err != nil {
			return nil, err
		}
		return encode(paths)
	}
	return &rewrite.Sidecar{Suffix: ".blobref", Build: build}
}

// referencedPaths returns the managed blob files that a data file's descriptors name, in order.
func referencedPaths(ctx context.Context, w *rewrite.Workspace, file rewrite.Input, s *tableschema.Schema) ([]string, error) {
	layout, err := w.NewLayout(s.ManagedBlobs)
	if err != nil {
		return nil, err
	}
	paths := map[string]bool{}
	add := func(descriptors *column.Column) error {
		for i := range descriptors.Values() {
			path, err := pathOf(descriptors.Value(i))
			if err != nil {
				return fmt.Errorf("column %q: %w", descriptors.Leaf.Path[0], err)
			}
			if paths[string(path)] {
				continue
			}
			// The path is held in the map, and again in the sidecar.
			if err := w.Charge(int64(2*len(path) + bytesPerPath)); err != nil {
				return err
			}
			paths[string(path)] = true
		}
		return nil
	}
	err = w.Scan(ctx, []rewrite.Input{file}, layout, func(batch *column.Batch, _ rewrite.Place) error {
		for _, leaf := range batch.Columns {
			if !s.IsBlob(leaf.Leaf.ID) { // a map's keys
				continue
			}
			if err := add(leaf); err != nil {
				return err
			}
		}
		return nil
	})
	maps.DeleteFunc(paths, func(path string, _ bool) bool { return !strings.HasSuffix(path, managedSuffix) })
	return slices.Sorted(maps.Keys(paths)), err
}

var errNoDescriptor = errors.New("a value is not a blob descriptor of version 1 or 2; compact the table with Paimon")

// pathOf reads a descriptor. That is a version, from version 2 on a magic number, the length of the
// path, the path, and the blob's offset and length in 16 bytes. Its numbers are little-endian.
func pathOf(descriptor []byte) ([]byte, error) {
	rest, found := bytes.CutPrefix(descriptor, []byte("\x02CSEDBOLB"))
	if !found {
		rest, found = bytes.CutPrefix(descriptor, []byte{1})
	}
	if !found || len(rest) < 4 {
		return nil, errNoDescriptor
	}
	length, rest := binary.LittleEndian.Uint32(rest), rest[4:]
	if int64(len(rest)) < int64(length)+16 {
		return nil, errNoDescriptor
	}
	return rest[:length], nil
}

// encode gives each path as its folder and its name. The checksum covers all but the magic number.
func encode(paths []string) ([]byte, error) {
	data := binary.BigEndian.AppendUint32(nil, magic)
	start := len(data)
	data = binary.BigEndian.AppendUint32(append(data, version), uint32(len(paths)))
	for _, path := range paths {
		slash := strings.LastIndexByte(path, '/')
		if slash <= 0 {
			return nil, fmt.Errorf("the blob file %q has no folder; compact the table with Paimon", path)
		}
		for _, part := range []string{path[:slash], path[slash+1:]} {
			encoded := text.ModifiedUTF8(part)
			if len(encoded) > math.MaxUint16 {
				return nil, fmt.Errorf("the path of a blob file has more than the %d bytes that Paimon can list", math.MaxUint16)
			}
			data = append(binary.BigEndian.AppendUint16(data, uint16(len(encoded))), encoded...)
		}
	}
	return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data[start:])), nil
}
