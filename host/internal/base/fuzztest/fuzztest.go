// Package fuzztest has what the fuzz targets of several parsers share.
package fuzztest

import (
	"bytes"
	"encoding/binary"
	"runtime/metrics"
	"testing"
)

// Bounded fails a test if parse allocates out of proportion to its input. Panics
// and hangs the fuzzer reports by itself.
func Bounded(t *testing.T, inputBytes int, parse func()) {
	t.Helper()
	const always, perByte = 16 << 20, 2048
	before := allocated()
	parse()
	if bytes := allocated() - before; bytes > always+perByte*uint64(inputBytes) {
		t.Errorf("%d bytes of input allocated %d MiB", inputBytes, bytes>>20)
	}
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// AvroFile frames one block truly, so that damage to its parts reaches the decoders.
func AvroFile(schema, codec string, records int64, block []byte) []byte {
	const marker = "sixteen bytes..."
	file := binary.AppendVarint([]byte("Obj\x01"), 2)
	for _, text := range []string{"avro.schema", schema, "avro.codec", codec} {
		file = append(binary.AppendVarint(file, int64(len(text))), text...)
	}
	file = binary.AppendVarint(append(append(file, 0), marker...), records)
	return append(append(binary.AppendVarint(file, int64(len(block))), block...), marker...)
}

// AvroBlock returns the data of a sound file's only block.
func AvroBlock(file []byte) []byte {
	const markerBytes = 16
	body, marker := file[:len(file)-markerBytes], file[len(file)-markerBytes:]
	_, block, _ := bytes.Cut(body, marker)
	for range 2 { // the count of records, and the size
		_, n := binary.Varint(block)
		block = block[n:]
	}
	return block
}
