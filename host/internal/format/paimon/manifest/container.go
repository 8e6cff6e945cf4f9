// Package manifest reads and writes Paimon's Avro metadata: manifest lists,
// manifests and index manifests. It does no I/O.
package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"maintd/host/internal/base/fault"
)

const (
	// MaxFileBytes bounds one Avro file. Writers roll manifests at 8 MiB.
	MaxFileBytes = 512 << 20
	// maxRecords bounds what one file may decompress to.
	maxRecords = 10_000_000
)

// sharedZstd spares every small manifest the cost of a new coder.
var sharedZstd = sync.OnceValue(func() ocf.Codec {
	return ocf.NopCloser(ocf.MustZstdCodec(
		[]zstd.EOption{zstd.WithEncoderLevel(zstd.SpeedFastest)},
		[]zstd.DOption{zstd.WithDecoderConcurrency(0)}))
})

// Codec is a value of the table option manifest.compression, in lower case.
type Codec string

// avro falls back to zstd, since every reader takes the codec from the file.
func (c Codec) avro() []ocf.WriterOpt {
	switch c {
	case "null", "none":
		return nil
	case "snappy":
		return []ocf.WriterOpt{ocf.WithCodec(ocf.SnappyCodec())}
	case "deflate":
		return []ocf.WriterOpt{ocf.WithCodec(ocf.DeflateCodec(-1))}
	default:
		return []ocf.WriterOpt{ocf.WithCodec(sharedZstd())}
	}
}

func open(data []byte) (*ocf.Reader, error) {
	if bytes.HasPrefix(data, []byte("ORC")) || bytes.HasPrefix(data, []byte("PAR1")) {
		return nil, fault.Unsupportedf("only Avro manifests are supported, and this table has another manifest.format")
	}
	return ocf.NewReader(bytes.NewReader(data), ocf.WithCodec(sharedZstd()), ocf.WithDecodeOpts(avro.SkipUnknown()))
}

// readRecords decodes a file by field name. It also returns the fields of each
// record that the layout lacks.
func readRecords[T any](data []byte, known *layout, each func(*T, unknownFields) error) error {
	reader, err := open(data)
	if err != nil {
		return err
	}
	defer reader.Close()
	unknown, err := newUnknownReader(data, reader.Schema(), known)
	if err != nil {
		return err
	}
	defer unknown.close()
	for range maxRecords {
		record := new(T)
		if err := reader.Decode(record); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		rest, err := unknown.next()
		if err != nil {
			return err
		}
		if err := each(record, rest); err != nil {
			return err
		}
	}
	return fmt.Errorf("the file has %d records or more, which is the limit", maxRecords)
}

func writeRecords[T any](records []T, known *layout, unknownOf func(*T) unknownFields, codec Codec) ([]byte, error) {
	var added []avro.SchemaField
	for i := range records {
		for _, field := range unknownOf(&records[i]).fields {
			if !slices.ContainsFunc(added, func(f avro.SchemaField) bool { return f.Name == field.Name }) {
				added = append(added, field)
			}
		}
	}
	whole, tail, err := known.extend(added)
	if err != nil {
		return nil, errNotCarried(err)
	}
	var file bytes.Buffer
	writer, err := ocf.NewWriter(&file, whole, append(codec.avro(), ocf.WithSchema(whole.String()))...)
	if err != nil {
		return nil, err
	}
	var datum []byte
	for i := range records {
		if datum, err = known.schema.AppendEncode(datum[:0], &records[i]); err != nil {
			return nil, err
		}
		if tail != nil {
			if datum, err = tail.AppendEncode(datum, unknownOf(&records[i]).valuesOrEmpty()); err != nil {
				return nil, errNotCarried(err)
			}
		}
		if _, err := writer.Write(datum); err != nil {
			return nil, err
		}
	}
	err = writer.Close()
	return file.Bytes(), err
}

func checkVersion(got, want int32) error {
	if got != want {
		return fault.Unsupportedf("manifest records of version %d are not supported, only version %d", got, want)
	}
	return nil
}
