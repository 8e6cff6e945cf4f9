package guest

import "encoding/binary"

// Extism's kernel has its own memory, reached only through these imports. A
// one-byte call costs fifty times an eight-byte one, so it serves only the tail.

//go:wasmimport extism:host/env input_length
func inputLength() uint64

//go:wasmimport extism:host/env input_load_u8
func inputLoadU8(offset uint64) uint32

//go:wasmimport extism:host/env input_load_u64
func inputLoadU64(offset uint64) uint64

//go:wasmimport extism:host/env alloc
func alloc(length uint64) uint64

//go:wasmimport extism:host/env store_u8
func storeU8(offset uint64, value uint32)

//go:wasmimport extism:host/env store_u64
func storeU64(offset, value uint64)

//go:wasmimport extism:host/env output_set
func outputSet(offset, length uint64)

//go:wasmimport extism:host/env error_set
func errorSet(offset uint64)

func readInput() []byte {
	input := make([]byte, inputLength())
	i := 0
	for ; i+8 <= len(input); i += 8 {
		binary.LittleEndian.PutUint64(input[i:], inputLoadU64(uint64(i)))
	}
	for ; i < len(input); i++ {
		input[i] = byte(inputLoadU8(uint64(i)))
	}
	return input
}

func toKernel(data []byte) uint64 {
	offset := alloc(uint64(len(data)))
	if offset == 0 && len(data) > 0 {
		panic("out of memory for the reply")
	}
	i := 0
	for ; i+8 <= len(data); i += 8 {
		storeU64(offset+uint64(i), binary.LittleEndian.Uint64(data[i:]))
	}
	for ; i < len(data); i++ {
		storeU8(offset+uint64(i), uint32(data[i]))
	}
	return offset
}
