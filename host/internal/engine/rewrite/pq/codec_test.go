package pq

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/apache/arrow-go/v18/parquet/compress"
)

func compressed(t *testing.T, name string, data []byte) (Codec, []byte) {
	t.Helper()
	codec, err := NewCodec(name, 0)
	if err != nil {
		t.Fatal(err)
	}
	packed, err := codec.compress(nil, data)
	if err != nil {
		t.Fatal(err)
	}
	return codec, packed
}

func TestAPageMustHaveExactlyItsStatedSize(t *testing.T) {
	data := bytes.Repeat([]byte("maintd "), 1000)
	for name := range codecIDs {
		codec, packed := compressed(t, name, data)
		for _, size := range []int{len(data) - 1, len(data), len(data) + 1} {
			out := make([]byte, size)
			err := decompress(codec.id, out, packed)
			if (err == nil) != (size == len(data)) || err == nil && !bytes.Equal(out, data) {
				t.Errorf("%q into %d bytes: %v", name, size, err)
			}
		}
	}
}

func TestLZ4IsReadWithAndWithoutHadoopsFrames(t *testing.T) {
	data := bytes.Repeat([]byte("maintd "), 1000)
	framed := binary.BigEndian.AppendUint32(nil, uint32(len(data)))
	for _, part := range [][]byte{data[:4000], data[4000:]} {
		_, packed := compressed(t, "lz4_raw", part)
		framed = append(binary.BigEndian.AppendUint32(framed, uint32(len(packed))), packed...)
	}
	_, bare := compressed(t, "lz4_raw", data)
	for _, page := range [][]byte{framed, bare} {
		out := make([]byte, len(data))
		if err := decompress(compress.Codecs.Lz4, out, page); err != nil || !bytes.Equal(out, data) {
			t.Errorf("got %.20q and the error %v", out, err)
		}
	}
}
