package pq

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"

	"maintd/host/internal/base/fault"
)

// Codec is a compression method at a level.
type Codec struct {
	id    compress.Compression
	level int
}

var codecIDs = map[string]compress.Compression{
	"":             compress.Codecs.Uncompressed,
	"none":         compress.Codecs.Uncompressed,
	"uncompressed": compress.Codecs.Uncompressed,
	"snappy":       compress.Codecs.Snappy,
	"gzip":         compress.Codecs.Gzip,
	"brotli":       compress.Codecs.Brotli,
	"zstd":         compress.Codecs.Zstd,
	"lz4_raw":      compress.Codecs.Lz4Raw,
	"lz4":          compress.Codecs.Lz4Raw, // readers disagree on the framing of the deprecated LZ4
}

// NewCodec finds a codec by name. Level 0 is its default, which for zstd is the
// fastest.
func NewCodec(name string, level int) (Codec, error) {
	id, ok := codecIDs[strings.ToLower(name)]
	if !ok {
		return Codec{}, fault.Unsupportedf(
			"maintd cannot write the Parquet codec %q; it writes zstd, snappy, gzip, brotli, lz4_raw and uncompressed", name)
	}
	switch {
	case id == compress.Codecs.Zstd:
		level = int(zstd.EncoderLevelFromZstd(level))
	case level <= 0:
		level = compress.DefaultCompressionLevel
	case id == compress.Codecs.Gzip:
		level = min(level, 9)
	default:
		level = min(level, 11)
	}
	return Codec{id, level}, nil
}

// Memory returns about how much one thread needs to compress pages.
func (c Codec) Memory() int64 {
	switch c.id {
	case compress.Codecs.Zstd:
		return [...]int64{2, 2, 3, 7, 38}[c.level] << 20
	case compress.Codecs.Brotli:
		return int64(max(c.level, 5)*4) << 20
	default:
		return 1 << 20
	}
}

var zstdEncoders [zstd.SpeedBestCompression + 1]sync.Pool

// compress overwrites dst.
func (c Codec) compress(dst, src []byte) ([]byte, error) {
	if c.id != compress.Codecs.Zstd {
		codec, err := compress.GetCodec(c.id)
		if err != nil {
			return nil, err
		}
		return codec.EncodeLevel(dst[:cap(dst)], src, c.level), nil
	}
	encoder, ok := zstdEncoders[c.level].Get().(*zstd.Encoder)
	if !ok {
		var err error
		encoder, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.EncoderLevel(c.level)), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true), zstd.WithEncoderCRC(false),
			zstd.WithZeroFrames(true), zstd.WithAllLitEntropyCompression(true))
		if err != nil {
			return nil, err
		}
	}
	defer zstdEncoders[c.level].Put(encoder)
	return encoder.EncodeAll(src, dst[:0]), nil
}

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderLowmem(false))
})

var errPageSize = errors.New("a page does not have the size that its header states")

// decompress fills dst exactly, and allocates nothing on the word of src.
func decompress(id compress.Compression, dst, src []byte) error {
	var out []byte
	var err error
	switch id {
	case compress.Codecs.Uncompressed:
		out = src
		copy(dst, src)
	case compress.Codecs.Zstd:
		var decoder *zstd.Decoder
		if decoder, err = zstdDecoder(); err == nil {
			out, err = decoder.DecodeAll(src, dst[:0])
		}
	case compress.Codecs.Snappy:
		if n, _ := snappy.DecodedLen(src); n != len(dst) {
			return errPageSize
		}
		out, err = snappy.Decode(dst, src)
	case compress.Codecs.Lz4, compress.Codecs.Lz4Raw:
		if id == compress.Codecs.Lz4 && decompressHadoopLZ4(dst, src) {
			return nil
		}
		out, err = decompressLZ4(dst, src)
	case compress.Codecs.Gzip, compress.Codecs.Brotli:
		return decompressStream(id, dst, src)
	case compress.Codecs.Lzo:
		return fault.Unsupportedf("it is compressed with LZO, which maintd cannot read")
	default:
		return fault.Unsupportedf("it uses the Parquet codec number %d, which maintd cannot read", int(id))
	}
	if err == nil && len(out) != len(dst) {
		return errPageSize
	}
	return err
}

func decompressStream(id compress.Compression, dst, src []byte) error {
	codec, err := compress.GetCodec(id)
	if err != nil {
		return err
	}
	stream := codec.(compress.StreamingCodec).NewReader(bytes.NewReader(src))
	if _, err := io.ReadFull(stream, dst); err != nil {
		return errors.Join(errPageSize, err)
	}
	// Reading on to the end checks the stream's own checksum.
	if extra, err := io.Copy(io.Discard, io.LimitReader(stream, 1)); extra > 0 || err != nil {
		return errors.Join(errPageSize, err)
	}
	return stream.Close()
}

func decompressLZ4(dst, src []byte) ([]byte, error) {
	codec, err := compress.GetCodec(compress.Codecs.Lz4Raw)
	if err != nil {
		return nil, err
	}
	return compress.Decode(codec, dst, src)
}

// decompressHadoopLZ4 reads what parquet-java calls LZ4: blocks, each its plain
// size and then the compressed parts that make it up, each after its own size.
func decompressHadoopLZ4(dst, src []byte) bool {
	nextSize := func() int {
		if len(src) < 4 {
			return -1
		}
		size := binary.BigEndian.Uint32(src)
		src = src[4:]
		return int(size)
	}
	for len(src) > 0 {
		block := nextSize()
		if block < 0 || block > len(dst) {
			return false
		}
		for block > 0 {
			part := nextSize()
			if part < 0 || part > len(src) {
				return false
			}
			out, err := decompressLZ4(dst[:block], src[:part])
			if err != nil {
				return false
			}
			dst, src, block = dst[len(out):], src[part:], block-len(out)
		}
	}
	return len(dst) == 0
}
