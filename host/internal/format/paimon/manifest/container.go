// Package manifest reads and writes Paimon's Avro metadata: manifest lists,
// manifests and index manifests. It does no I/O.
package manifest

import (
	"bytes"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/engine/avro"
)

// MaxFileBytes bounds one Avro file. Writers roll manifests at 8 MiB.
const MaxFileBytes = 512 << 20

// Codec is a value of the table option manifest.compression, in lower case.
type Codec string

// avro falls back to zstd, since every reader takes the codec from the file.
func (c Codec) avro() avro.Codec {
	switch c {
	case "null", "none":
		return avro.Uncompressed
	case "snappy":
		return avro.Snappy
	case "deflate":
		return avro.Deflate
	default:
		return avro.Zstandard
	}
}

func readRecords[T any](data []byte, layout *avro.Layout, each func(*T, avro.Unknown) error) error {
	if bytes.HasPrefix(data, []byte("ORC")) || bytes.HasPrefix(data, []byte("PAR1")) {
		return fault.Unsupportedf("only Avro manifests are supported, and this table has another manifest.format")
	}
	return avro.ReadStructs(data, layout, each)
}

func writeRecords[T any](records []T, layout *avro.Layout, unknownOf func(*T) avro.Unknown, codec Codec, header map[string]string) ([]byte, error) {
	var expected avro.Unknown
	for i := range records {
		expected.Include(unknownOf(&records[i]))
	}
	writer, err := layout.NewWriter(codec.avro(), expected, header)
	if err != nil {
		return nil, err
	}
	for i := range records {
		if err := writer.Append(&records[i], unknownOf(&records[i])); err != nil {
			return nil, err
		}
	}
	return writer.Bytes(), nil
}

func checkVersion(got, want int32) error {
	if got != want {
		return fault.Unsupportedf("manifest records of version %d are not supported, only version %d", got, want)
	}
	return nil
}
