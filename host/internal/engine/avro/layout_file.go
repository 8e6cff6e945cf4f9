package avro

import (
	"fmt"

	twmb "github.com/twmb/avro"

	"maintd/host/internal/base/fault"
)

// maxStructs bounds what one file may decompress to.
const maxStructs = 10_000_000

// Unknown is the part of a record that its Layout lacks.
type Unknown struct {
	fields []twmb.SchemaField
	values map[string]any
}

// Include adds the fields of another record, without their values.
func (u *Unknown) Include(other Unknown) {
	for _, field := range other.fields {
		if fieldNamed(u.fields, field.Name) == nil {
			u.fields = append(u.fields, field)
		}
	}
}

func openStructs(data []byte) (container, *twmb.Schema, error) {
	file, err := openContainer(data)
	if err != nil {
		return container{}, nil, err
	}
	written, err := parseSchema(file.header[schemaKey])
	if err != nil {
		return container{}, nil, fmt.Errorf("bad Avro schema: %w", err)
	}
	return file, written, nil
}

// ReadStructs decodes each record of a file into a new T, which visit may keep.
func ReadStructs[T any](data []byte, layout *Layout, visit func(*T, Unknown) error) error {
	file, written, err := openStructs(data)
	if err != nil {
		return err
	}
	unknownFields, err := layout.unknownFields(written)
	if err != nil {
		return err
	}
	count := 0
	return file.eachRecord(maxStructBlockBytes, func(data []byte) ([]byte, error) {
		count++
		if count >= maxStructs {
			return nil, fault.Unsupportedf("the file has %d records or more, which is the limit", maxStructs)
		}
		record := new(T)
		rest, err := written.Decode(data, record, twmb.SkipUnknown())
		var unknown Unknown
		if err == nil && len(unknownFields) > 0 {
			unknown, err = layout.decodeUnknown(data, written, unknownFields)
		}
		if err != nil {
			return nil, fmt.Errorf("decoding an Avro record: %w", err)
		}
		return rest, visit(record, unknown)
	})
}

// decodeUnknown decodes a record a second time, into maps.
func (l *Layout) decodeUnknown(data []byte, written *twmb.Schema, fields []twmb.SchemaField) (Unknown, error) {
	var decoded any
	if _, err := written.Decode(data, &decoded); err != nil {
		return Unknown{}, err
	}
	record, _ := decoded.(map[string]any)
	if l.growing != "" {
		record, _ = record[l.growing].(map[string]any)
	}
	values := make(map[string]any, len(fields))
	for _, field := range fields {
		values[field.Name] = record[field.Name]
	}
	return Unknown{fields, values}, nil
}

// Header returns the keys and values that a file starts with.
func Header(data []byte) (map[string]string, error) {
	file, err := openContainer(data)
	return file.header, err
}

// StructWriter builds a file of structs in memory.
type StructWriter struct {
	containerWriter
	known *twmb.Schema
	tail  *twmb.Schema // the unknown fields; nil if there are none
}

// NewWriter starts a file. expected must include the unknown fields of every record to come.
func (l *Layout) NewWriter(codec Codec, expected Unknown, header map[string]string) (*StructWriter, error) {
	whole, tail, err := l.extend(expected.fields)
	if err != nil {
		return nil, errNotCarried(err)
	}
	return &StructWriter{newContainerWriter(whole.String(), codec, header), l.schema, tail}, nil
}

// Append adds a pointer to a struct, with the unknown fields that it was read with.
func (w *StructWriter) Append(record any, unknown Unknown) error {
	block, err := w.known.AppendEncode(w.block, record)
	if err != nil {
		return err
	}
	if w.tail != nil {
		if unknown.values == nil {
			unknown.values = map[string]any{} // every field takes its default
		}
		if block, err = w.tail.AppendEncode(block, unknown.values); err != nil {
			return errNotCarried(err)
		}
	}
	w.grow(block)
	return nil
}

func errNotCarried(cause error) error {
	return fault.Unsupportedf("the manifests have a field from a newer Paimon that cannot be carried over: %w", cause)
}
