package avro

import (
	"bytes"
	"strings"
	"testing"

	"github.com/ulikunitz/xz"

	"maintd/host/internal/base/fault"
)

func TestXZ(t *testing.T) {
	plain := bytes.Repeat([]byte("a manifest entry "), 1000)
	compress := func(config xz.WriterConfig) []byte {
		var compressed bytes.Buffer
		w := must(config.NewWriter(&compressed))
		must(w.Write(plain))
		must(0, w.Close())
		return compressed.Bytes()
	}
	decompress := func(data []byte, limit int) ([]byte, error) {
		return xzCodec.decompress(data, int64(limit), new(bytes.Buffer))
	}
	sound := compress(xz.WriterConfig{DictCap: 1 << 16})
	if got, err := decompress(sound, len(plain)); err != nil || !bytes.Equal(got, plain) {
		t.Errorf("got %d bytes that differ from the %d written: %v", len(got), len(plain), err)
	}
	if _, err := decompress(sound, len(plain)-1); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("over the limit: got %v, want the limit to be named", err)
	}
	for size := range sound {
		if _, err := decompress(sound[:size], len(plain)); err == nil {
			t.Errorf("the first %d bytes: no error", size)
		}
	}

	const dictionaryAt, fourGiB = 16, 40
	hungry := bytes.Clone(sound)
	hungry[dictionaryAt] = fourGiB
	for name, data := range map[string][]byte{
		"a huge dictionary": hungry, "several blocks": compress(xz.WriterConfig{DictCap: 1 << 16, BlockSize: 5000}),
	} {
		if _, err := decompress(data, len(plain)); fault.ClassOf(err) != fault.Unsupported {
			t.Errorf("%s: got %v, want it to be unsupported", name, err)
		}
	}
}
