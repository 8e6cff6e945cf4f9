package avro

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"

	twmb "github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"maintd/host/internal/base/fuzztest"
)

const blobSchema = `{"type": "record", "name": "r", "fields": [{"name": "b", "field-id": 1, "type": "bytes"}]}`

type blobRecord struct {
	Bytes []byte `avro:"b"`
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// views read a file in each of the two ways.
var views = map[string]func(data []byte) ([]blobRecord, error){
	"records": func(data []byte) (all []blobRecord, err error) {
		file, err := new(Schemas).Open(data)
		if err != nil {
			return nil, err
		}
		err = file.Each(func(r *Record) error {
			all = append(all, blobRecord{r.Clone().Get(1).([]byte)})
			return nil
		})
		return all, err
	},
	"structs": func(data []byte) (all []blobRecord, err error) {
		err = ReadStructs(data, MustLayout("", blobSchema), func(r *blobRecord, _ Unknown) error {
			all = append(all, *r)
			return nil
		})
		return all, err
	},
}

func writeBlobs(codec Codec, records ...blobRecord) []byte {
	w := must(MustLayout("", blobSchema).NewWriter(codec, Unknown{}, nil))
	for _, record := range records {
		must(0, w.Append(&record, Unknown{}))
	}
	return w.Bytes()
}

func TestEveryCodecAgreesWithAnIndependentImplementation(t *testing.T) {
	var want []blobRecord
	for i := range 200 { // several blocks, so that a record which aliased the buffer would change
		want = append(want, blobRecord{bytes.Repeat([]byte{byte(i)}, 1000)})
	}
	for codec, options := range map[Codec][]ocf.WriterOpt{
		Uncompressed: nil,
		Deflate:      {ocf.WithCodec(ocf.DeflateCodec(1))},
		Snappy:       {ocf.WithCodec(ocf.SnappyCodec())},
		Zstandard:    {ocf.WithCodec(ocf.MustZstdCodec(nil, nil))},
	} {
		var theirs bytes.Buffer
		writer := must(ocf.NewWriter(&theirs, twmb.MustParse(blobSchema), options...))
		reader := must(ocf.NewReader(bytes.NewReader(writeBlobs(codec, want...))))
		for i, record := range want {
			must(0, writer.Encode(&record))
			var got blobRecord
			if err := reader.Decode(&got); err != nil || !bytes.Equal(got.Bytes, record.Bytes) {
				t.Fatalf("%s: record %d was not written as it was given: %v", codec, i, err)
			}
		}
		if err := reader.Decode(new(blobRecord)); !errors.Is(err, io.EOF) {
			t.Errorf("%s: after the last record came %v, want the end", codec, err)
		}
		must(0, writer.Close())
		for view, read := range views {
			if got, err := read(theirs.Bytes()); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%s as %s: got %d records that differ from the %d written: %v", codec, view, len(got), len(want), err)
			}
		}
	}
}

func TestDamagedContainersAreErrors(t *testing.T) {
	const record = "\x02x"
	sound := fuzztest.AvroFile(blobSchema, "null", 1, []byte(record))
	damaged := map[string][]byte{
		"another marker":   append(bytes.Clone(sound[:len(sound)-1]), '!'),
		"too few records":  fuzztest.AvroFile(blobSchema, "null", 2, []byte(record)),
		"too many records": fuzztest.AvroFile(blobSchema, "null", 1, []byte(record+record)),
		"a count of zero":  fuzztest.AvroFile(blobSchema, "null", 0, []byte(record)),
		"a negative count": fuzztest.AvroFile(blobSchema, "null", -1, nil),
		"an unknown codec": fuzztest.AvroFile(blobSchema, "lzo", 1, []byte(record)),
		"a bad schema":     fuzztest.AvroFile("{", "null", 1, []byte(record)),
	}
	for _, codec := range []Codec{Deflate, Snappy, Zstandard} {
		block := codec.compress([]byte(record))
		damaged["a cut block of "+string(codec)] = fuzztest.AvroFile(blobSchema, string(codec), 1, block[:len(block)-1])
	}
	headerEnd := bytes.Index(sound, sound[len(sound)-syncSize:]) + syncSize
	for view, read := range views {
		must(read(sound))
		for name, file := range damaged {
			if _, err := read(file); err == nil {
				t.Errorf("%s as %s: no error", name, view)
			}
		}
		for size := range sound {
			if _, err := read(sound[:size]); err == nil && size != headerEnd {
				t.Errorf("the first %d bytes as %s: no error", size, view)
			}
		}
	}
}

func TestEveryCodecKeepsToTheBlockLimit(t *testing.T) {
	const limit = 1 << 20
	for _, codec := range []Codec{Uncompressed, Deflate, Snappy, Zstandard} {
		if _, err := codec.decompress(codec.compress(make([]byte, limit)), limit, new(bytes.Buffer)); err != nil {
			t.Errorf("%s, at the limit: %v", codec, err)
		}
		_, err := codec.decompress(codec.compress(make([]byte, limit+1)), limit, new(bytes.Buffer))
		if err == nil || !strings.Contains(err.Error(), "limit") {
			t.Errorf("%s, over the limit: got %v, want the limit to be named", codec, err)
		}
	}
}
