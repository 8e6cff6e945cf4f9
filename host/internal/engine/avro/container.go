// Package avro reads and writes the Avro files in which both formats keep their manifests.
//
// The container, with its codecs and limits, is the same for both. Its records can be seen in two ways:
//
//   - A Record finds fields by id, as Iceberg does, and leaves them encoded. It is carried over byte for
//     byte, unknown fields included, and a scan never decodes the column metrics that it does not need.
//   - A Layout binds fields to a struct by name, as Paimon does, and keeps unknown fields beside it.
package avro

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
)

const (
	magic       = "Obj\x01"
	syncSize    = 16
	schemaKey   = "avro.schema"
	codecKey    = "avro.codec"
	blockTarget = 64 << 10

	// Limits on a decompressed block. Structs take much more memory than their encoding.
	maxBlockBytes       = 256 << 20
	maxStructBlockBytes = 64 << 20
)

var errDamaged = errors.New("its Avro data is cut short or damaged")

// container is an object container file in memory.
type container struct {
	header map[string]string
	sync   []byte
	blocks []byte
}

func openContainer(data []byte) (container, error) {
	body, ok := bytes.CutPrefix(data, []byte(magic))
	if !ok {
		return container{}, errors.New("it is not an Avro file")
	}
	c, header := cursor{data: body}, map[string]string{}
	for n := c.block(); n > 0; n = c.block() {
		for range n {
			key := string(c.take(c.long()))
			header[key] = string(c.take(c.long()))
		}
	}
	marker := c.take(syncSize)
	if c.failed {
		return container{}, errDamaged
	}
	return container{header: header, sync: marker, blocks: c.data}, nil
}

// eachRecord calls read for each record, with the rest of its block. read returns what
// follows the record. The bytes are valid during the call only.
func (f container) eachRecord(blockLimit int64, read func(data []byte) (rest []byte, err error)) error {
	blocks, codec := cursor{data: f.blocks}, Codec(f.header[codecKey])
	var buffer bytes.Buffer
	for len(blocks.data) > 0 {
		count, compressed := blocks.long(), blocks.take(blocks.long())
		if !bytes.Equal(blocks.take(syncSize), f.sync) {
			return errDamaged
		}
		data, err := codec.decompress(compressed, blockLimit, &buffer)
		if err != nil {
			return err
		}
		if count < 0 || count > int64(len(data)) {
			return errDamaged
		}
		for range count {
			if data, err = read(data); err != nil {
				return err
			}
		}
		if len(data) > 0 {
			return errDamaged
		}
	}
	return nil
}

// containerWriter builds an object container file in memory.
type containerWriter struct {
	codec Codec
	sync  []byte
	out   []byte
	block []byte // records that are not yet compressed
	count int64  // how many those are
}

func newContainerWriter(schema string, codec Codec, header map[string]string) containerWriter {
	all := map[string]string{}
	maps.Copy(all, header)
	all[schemaKey], all[codecKey] = schema, string(codec)
	w := containerWriter{codec: codec, sync: []byte(rand.Text()[:syncSize])}
	w.out = binary.AppendVarint([]byte(magic), int64(len(all)))
	for _, key := range slices.Sorted(maps.Keys(all)) {
		w.out = appendBytes(appendBytes(w.out, key), all[key])
	}
	w.out = append(append(w.out, 0), w.sync...)
	return w
}

// grow takes the open block with one more record appended.
func (w *containerWriter) grow(block []byte) {
	w.block = block
	w.count++
	if len(w.block) >= blockTarget {
		w.flush()
	}
}

func (w *containerWriter) flush() {
	if w.count == 0 {
		return
	}
	w.out = binary.AppendVarint(w.out, w.count)
	w.out = appendBytes(w.out, w.codec.compress(w.block))
	w.out = append(w.out, w.sync...)
	w.block, w.count = w.block[:0], 0
}

// Len is the size of the file so far, without its open block.
func (w *containerWriter) Len() int64 { return int64(len(w.out)) }

// Bytes returns the finished file.
func (w *containerWriter) Bytes() []byte {
	w.flush()
	return w.out
}
