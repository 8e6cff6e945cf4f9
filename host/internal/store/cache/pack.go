package cache

import (
	"sync"

	"github.com/klauspost/compress/zstd"
)

// Most of a small manifest is its Avro schema as plain text, so it packs to about a third.
var (
	packer = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<18), // The options are valid.
			zstd.WithEncoderConcurrency(2), zstd.WithZeroFrames(true))
		return encoder
	})
	unpacker = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxFileBytes))
		return decoder
	})
)

// pack returns a slice without spare capacity, as the cache counts only lengths.
func pack(data []byte) []byte { return append([]byte(nil), packer().EncodeAll(data, nil)...) }

func unpack(packed []byte) ([]byte, error) { return unpacker().DecodeAll(packed, nil) }
