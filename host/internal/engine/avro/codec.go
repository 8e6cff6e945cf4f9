package avro

import (
	"bytes"
	"compress/bzip2"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zstd"
	"github.com/twmb/avro/ocf"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/inflate"
)

// Codec is the compression of a file's blocks, as its header names it.
type Codec string

// The codecs that can be read and written.
const (
	Uncompressed Codec = "null"
	Deflate      Codec = "deflate"
	Snappy       Codec = "snappy"
	Zstandard    Codec = "zstandard"
)

// The codecs that can only be read.
const (
	bzip2Codec Codec = "bzip2"
	xzCodec    Codec = "xz"
)

// A new coder costs more than a small manifest, so they are shared.
var (
	inflaters = sync.Pool{New: func() any { return flate.NewReader(nil) }}
	deflaters = sync.Pool{New: func() any {
		w, _ := flate.NewWriter(nil, flate.DefaultCompression)
		return w
	}}
	zstdDecoders = sync.Pool{New: func() any {
		r, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxBlockBytes))
		return r
	}}
	zstdEncoder = sync.OnceValue(func() *zstd.Encoder {
		w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest))
		return w
	})
)

// compress works in memory, where none of the codecs can fail.
func (c Codec) compress(block []byte) []byte {
	switch c {
	case Deflate:
		var compressed bytes.Buffer
		deflater := deflaters.Get().(*flate.Writer)
		defer deflaters.Put(deflater)
		deflater.Reset(&compressed)
		_, _ = deflater.Write(block)
		_ = deflater.Close()
		return compressed.Bytes()
	case Snappy:
		compressed, _ := ocf.SnappyCodec().Compress(block)
		return compressed
	case Zstandard:
		return zstdEncoder().EncodeAll(block, nil)
	default:
		return block
	}
}

// decompress returns a block of at most limit bytes, which may be in buffer.
func (c Codec) decompress(data []byte, limit int64, buffer *bytes.Buffer) (block []byte, err error) {
	switch c {
	case "", Uncompressed:
		block = data
	case Deflate:
		inflater := inflaters.Get().(io.Reader)
		defer inflaters.Put(inflater)
		open := func() (io.Reader, error) {
			return inflater, inflater.(flate.Resetter).Reset(bytes.NewReader(data), nil)
		}
		block, err = inflate.All(open, limit, buffer)
	case Snappy:
		block, err = ocf.SnappyCodec().(ocf.BoundedDecompressor).DecompressBounded(data, limit)
	case Zstandard:
		decoder := zstdDecoders.Get().(*zstd.Decoder)
		defer zstdDecoders.Put(decoder)
		open := func() (io.Reader, error) { return decoder, decoder.Reset(bytes.NewReader(data)) }
		block, err = inflate.All(open, limit, buffer)
	case bzip2Codec:
		open := func() (io.Reader, error) { return bzip2.NewReader(bytes.NewReader(data)), nil }
		block, err = inflate.All(open, limit, buffer)
	case xzCodec:
		open := func() (io.Reader, error) { return openXZ(data) }
		block, err = inflate.All(open, limit, buffer)
	default:
		return nil, fault.Unsupportedf("the Avro codec %q is not supported", c)
	}
	if errors.Is(err, inflate.ErrTooLarge) || int64(len(block)) > limit {
		return nil, fault.Unsupportedf("an Avro block is larger than the limit of %d MiB", limit>>20)
	}
	return block, err
}
