package avro

import (
	"encoding/json"
	"sync"
)

// Schemas remembers parsed schemas, so that files with equal schemas share one
// Type. The zero value is ready, and safe for concurrent use.
type Schemas struct{ parsed sync.Map }

type schemaSource struct {
	text  string
	model *Type
}

func (s *Schemas) parse(key schemaSource) (*Type, error) {
	t, ok := s.parsed.Load(key)
	if !ok {
		parsed, err := Parse([]byte(key.text))
		if err != nil {
			return nil, err
		}
		if key.model != nil {
			parsed.takeIDs(key.model, !parsed.hasIDs())
		}
		t, _ = s.parsed.LoadOrStore(key, parsed)
	}
	return t.(*Type), nil
}

// File is a file of Records in memory.
type File struct {
	Type      *Type
	Header    map[string]string
	container container
}

// Open reads a file's header.
func (s *Schemas) Open(data []byte) (*File, error) { return s.OpenAs(data, nil) }

// OpenAs is Open for a file that should be of the given type. If its schema has no field ids, it
// gets those of the model's fields with the same names.
func (s *Schemas) OpenAs(data []byte, model *Type) (*File, error) {
	file, err := openContainer(data)
	if err != nil {
		return nil, err
	}
	t, err := s.parse(schemaSource{file.header[schemaKey], model})
	return &File{Type: t, Header: file.header, container: file}, err
}

// Each visits the records in order. A record is valid during its visit only.
func (f *File) Each(visit func(*Record) error) error {
	r := newRecord(f.Type)
	return f.container.eachRecord(maxBlockBytes, func(data []byte) ([]byte, error) {
		c := cursor{data: data}
		c.split(r)
		if c.failed {
			return nil, errDamaged
		}
		return c.data, visit(r)
	})
}

// Writer builds a deflated file of Records in memory.
type Writer struct {
	containerWriter
	typ *Type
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
	return &Writer{newContainerWriter(string(schema), Deflate, header), t}, nil
}

// Append adds a record: Values, an Edit or a *Record.
func (w *Writer) Append(value any) error {
	block, err := appendValue(w.block, w.typ, value)
	if err == nil {
		w.grow(block)
	}
	return err
}
