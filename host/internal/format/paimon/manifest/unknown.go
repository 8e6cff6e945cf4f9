package manifest

import (
	"fmt"
	"slices"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"maintd/host/internal/base/fault"
)

// layout is the Avro schema that we write. Paimon's releases add fields at the
// very end of a record, so that is where we put back those we do not know.
type layout struct {
	schema *avro.Schema
	// growing names the last field if it, and not the root, gains the new fields.
	growing string
}

// growingRecord returns the record that new fields belong to.
func (l *layout) growingRecord(root *avro.SchemaNode) *avro.SchemaNode {
	root = recordOf(root)
	for i := range root.Fields {
		if root.Fields[i].Name == l.growing {
			return recordOf(&root.Fields[i].Type)
		}
	}
	return root
}

// extend returns the schema with more fields, and one of those fields alone.
func (l *layout) extend(added []avro.SchemaField) (whole, tail *avro.Schema, err error) {
	if len(added) == 0 {
		return l.schema, nil, nil
	}
	root := l.schema.Root()
	record := l.growingRecord(root)
	record.Fields = append(record.Fields, added...)
	if whole, err = root.Schema(); err != nil {
		return nil, nil, err
	}
	tail, err = (&avro.SchemaNode{Type: "record", Name: "tail", Fields: added}).Schema()
	return whole, tail, err
}

// recordOf looks through the union with null that some writers put around a record.
func recordOf(node *avro.SchemaNode) *avro.SchemaNode {
	if len(node.Branches) == 2 {
		return &node.Branches[1]
	}
	return node
}

func fieldsMissingFrom(known, written *avro.SchemaNode) []avro.SchemaField {
	return slices.DeleteFunc(slices.Clone(written.Fields), func(field avro.SchemaField) bool {
		return slices.ContainsFunc(known.Fields, func(f avro.SchemaField) bool { return f.Name == field.Name })
	})
}

// requireFields keeps a field whose name is damaged from being read as zero.
func requireFields(known, written *avro.SchemaNode) error {
	for i := range known.Fields {
		field := &known.Fields[i]
		if field.HasDefault {
			continue
		}
		at := slices.IndexFunc(written.Fields, func(f avro.SchemaField) bool { return f.Name == field.Name })
		if at < 0 {
			return fmt.Errorf("its records lack the field %s", field.Name)
		}
		// A record that is only referred to by name shows no fields.
		if nested := recordOf(&written.Fields[at].Type); len(nested.Fields) > 0 {
			if err := requireFields(&field.Type, nested); err != nil {
				return err
			}
		}
	}
	return nil
}

// unknownFields is the part of a record that a newer Paimon wrote.
type unknownFields struct {
	fields []avro.SchemaField
	values map[string]any
}

func (u unknownFields) valuesOrEmpty() map[string]any {
	if u.values == nil {
		return map[string]any{}
	}
	return u.values
}

// unknownReader decodes a file a second time, into maps. It is nil, and costs
// nothing, for a file without unknown fields.
type unknownReader struct {
	reader  *ocf.Reader
	growing string
	fields  []avro.SchemaField
}

func newUnknownReader(data []byte, written *avro.Schema, known *layout) (*unknownReader, error) {
	ours, theirs := known.schema.Root(), written.Root()
	if err := requireFields(ours, recordOf(theirs)); err != nil {
		return nil, err
	}
	if outer := fieldsMissingFrom(ours, recordOf(theirs)); known.growing != "" && len(outer) > 0 {
		return nil, fault.Unsupportedf("the manifest field %q is not supported; a newer maintd may know it", outer[0].Name)
	}
	fields := fieldsMissingFrom(known.growingRecord(ours), known.growingRecord(theirs))
	if len(fields) == 0 {
		return nil, nil
	}
	reader, err := open(data)
	if err != nil {
		return nil, err
	}
	return &unknownReader{reader, known.growing, fields}, nil
}

func (r *unknownReader) next() (unknownFields, error) {
	if r == nil {
		return unknownFields{}, nil
	}
	var decoded any
	if err := r.reader.Decode(&decoded); err != nil {
		return unknownFields{}, err
	}
	record, _ := decoded.(map[string]any)
	if r.growing != "" {
		record, _ = record[r.growing].(map[string]any)
	}
	values := make(map[string]any, len(r.fields))
	for _, field := range r.fields {
		values[field.Name] = record[field.Name]
	}
	return unknownFields{r.fields, values}, nil
}

func (r *unknownReader) close() {
	if r != nil {
		r.reader.Close()
	}
}

func errNotCarried(cause error) error {
	return fault.Unsupportedf("the manifests have a field from a newer Paimon that cannot be carried over: %w", cause)
}
