package pq

import (
	"github.com/apache/arrow-go/v18/parquet/compress"

	"maintd/host/internal/engine/rewrite/thrift"
)

// KeyValue returns an entry of the footer's key-value metadata, or nil.
func (f *File) KeyValue(key string) []byte {
	for entry := range f.footer.Structs(5) {
		if string(entry.Bytes(1)) == key {
			return entry.Bytes(2)
		}
	}
	return nil
}

// AddKeyValue adds an entry to the footer's key-value metadata. The caller pays for its memory.
func (w *Writer) AddKeyValue(key string, value []byte) {
	w.keyValues = append(w.keyValues, thrift.New().Binary(1, []byte(key)).Binary(2, value))
}

// Decompress is for what such an entry holds. It fills dst exactly.
func Decompress(codec compress.Compression, dst, src []byte) error {
	return decompress(codec, dst, src)
}
