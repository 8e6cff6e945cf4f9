package rawavro

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zstd"
	"github.com/twmb/avro/ocf"

	"maintd/host/internal/format/iceberg/inflate"
)

const (
	magic         = "Obj\x01"
	syncSize      = 16
	maxBlockBytes = 256 << 20 // decompressed
	blockTarget   = 64 << 10
)

// Schemas remembers parsed schemas, so that files with equal schemas share one
// Type. The zero value is ready, and safe for concurrent use.
type Schemas struct{ parsed sync.Map }

func (s *Schemas) parse(schema string) (*Type, error) {
	t, ok := s.parsed.Load(schema)
	if !ok {
		parsed, err := Parse([]byte(schema))
		if err != nil {
			return nil, err
		}
		t, _ = s.parsed.LoadOrStore(schema, parsed)
	}
	return t.(*Type), nil
}

// File is an object container file in memory.
type File struct {
	Type   *Type
	Header map[string]string
	sync   []byte
	blocks []byte
}

// Open reads a file's header.
func (s *Schemas) Open(data []byte) (*File, error) {
	body, ok := bytes.CutPrefix(data, []byte(magic))
	if !ok {
		return nil, errors.New("it is not an Avro file")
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
		return nil, errDamaged
	}
	t, err := s.parse(header["avro.schema"])
	return &File{Type: t, Header: header, sync: marker, blocks: c.data}, err
}

// Each visits the records in order. A record is valid during its visit only.
func (f *File) Each(visit func(*Record) error) error {
	blocks, r := cursor{data: f.blocks}, newRecord(f.Type)
	var buffer bytes.Buffer
	for len(blocks.data) > 0 {
		count, compressed := blocks.long(), blocks.take(blocks.long())
		if !bytes.Equal(blocks.take(syncSize), f.sync) {
			return errDamaged
		}
		data, err := decompress(f.Header["avro.codec"], compressed, &buffer)
		if err != nil {
			return err
		}
		if count > int64(len(data)) {
			return errDamaged
		}
		c := cursor{data: data}
		for range count {
			if c.split(r); c.failed {
				return errDamaged
			}
			if err := visit(r); err != nil {
				return err
			}
		}
		if len(c.data) > 0 {
			return errDamaged
		}
	}
	return nil
}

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
)

func decompress(codec string, data []byte, buffer *bytes.Buffer) ([]byte, error) {
	switch codec {
	case "", "null":
		return data, nil
	case "deflate":
		inflater := inflaters.Get().(io.Reader)
		defer inflaters.Put(inflater)
		return unpack(func() (io.Reader, error) {
			return inflater, inflater.(flate.Resetter).Reset(bytes.NewReader(data), nil)
		}, buffer)
	case "snappy":
		return ocf.SnappyCodec().(ocf.BoundedDecompressor).DecompressBounded(data, maxBlockBytes)
	case "zstandard":
		decoder := zstdDecoders.Get().(*zstd.Decoder)
		defer zstdDecoders.Put(decoder)
		return unpack(func() (io.Reader, error) { return decoder, decoder.Reset(bytes.NewReader(data)) }, buffer)
	default:
		return nil, fmt.Errorf("the Avro codec %q is not supported: %w", codec, errors.ErrUnsupported)
	}
}

func unpack(open func() (io.Reader, error), buffer *bytes.Buffer) ([]byte, error) {
	data, err := inflate.All(open, maxBlockBytes, buffer)
	if errors.Is(err, inflate.ErrTooLarge) {
		return nil, fmt.Errorf("an Avro block is larger than the limit of %d MiB", maxBlockBytes>>20)
	}
	return data, err
}

// Writer builds a deflated object container file in memory.
type Writer struct {
	typ   *Type
	sync  []byte
	out   []byte
	block []byte
	count int64
}

// NewWriter starts a file of records of type t.
func NewWriter(t *Type, header map[string]string) (*Writer, error) {
	schema, err := json.Marshal(t.json)
	if err != nil {
		return nil, err
	}
	// Extend can part a named type from its definition.
	if _, err := Parse(schema); err != nil {
		return nil, err
	}
	all := map[string]string{}
	maps.Copy(all, header)
	all["avro.schema"], all["avro.codec"] = string(schema), "deflate"
	w := &Writer{typ: t, sync: []byte(rand.Text()[:syncSize])}
	w.out = binary.AppendVarint([]byte(magic), int64(len(all)))
	for _, key := range slices.Sorted(maps.Keys(all)) {
		w.out = appendBytes(appendBytes(w.out, key), all[key])
	}
	w.out = append(append(w.out, 0), w.sync...)
	return w, nil
}

// Append adds a record: Values, an Edit or a *Record.
func (w *Writer) Append(value any) error {
	block, err := appendValue(w.block, w.typ, value)
	if err != nil {
		return err
	}
	w.block, w.count = block, w.count+1
	if len(w.block) >= blockTarget {
		w.flush()
	}
	return nil
}

// Len is the size of the file so far, without its open block.
func (w *Writer) Len() int64 { return int64(len(w.out)) }

// Bytes returns the finished file.
func (w *Writer) Bytes() []byte {
	w.flush()
	return w.out
}

func (w *Writer) flush() {
	if w.count == 0 {
		return
	}
	var compressed bytes.Buffer
	deflater := deflaters.Get().(*flate.Writer)
	defer deflaters.Put(deflater)
	deflater.Reset(&compressed)
	_, _ = deflater.Write(w.block) // a bytes.Buffer does not fail
	_ = deflater.Close()
	w.out = append(appendBytes(binary.AppendVarint(w.out, w.count), compressed.Bytes()), w.sync...)
	w.block, w.count = w.block[:0], 0
}
