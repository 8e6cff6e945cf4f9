package avro

import (
	"fmt"
	"slices"

	twmb "github.com/twmb/avro"

	"maintd/host/internal/base/fault"
)

// Layout is the schema of a struct with `avro` tags. Paimon's releases add fields at
// the very end of a record, so that is where those that the layout lacks are put back.
type Layout struct {
	schema  *twmb.Schema
	root    *twmb.SchemaNode // of schema; read only
	growing string
}

// MustLayout parses a schema. growing names the last field if it, and not the root, gains new fields.
func MustLayout(growing, schema string) *Layout {
	parsed := twmb.MustParse(schema)
	return &Layout{schema: parsed, root: parsed.Root(), growing: growing}
}

// growingRecord returns the record that new fields belong to.
func (l *Layout) growingRecord(root *twmb.SchemaNode) *twmb.SchemaNode {
	if field := fieldNamed(root.Fields, l.growing); field != nil {
		return recordOf(&field.Type)
	}
	return root
}

// extend returns the schema with more fields, and one of those fields alone.
func (l *Layout) extend(added []twmb.SchemaField) (whole, tail *twmb.Schema, err error) {
	if len(added) == 0 {
		return l.schema, nil, nil
	}
	root := l.schema.Root()
	record := l.growingRecord(root)
	record.Fields = append(record.Fields, added...)
	if whole, err = root.Schema(); err != nil {
		return nil, nil, err
	}
	tail, err = (&twmb.SchemaNode{Type: "record", Name: "tail", Fields: added}).Schema()
	return whole, tail, err
}

// unknownFields checks a file's schema against the layout, and returns the fields to be carried over.
func (l *Layout) unknownFields(written *twmb.Schema) ([]twmb.SchemaField, error) {
	theirs := recordOf(written.Root())
	if err := requireFields(l.root, theirs); err != nil {
		return nil, err
	}
	if outer := fieldsMissingFrom(l.root, theirs); l.growing != "" && len(outer) > 0 {
		return nil, fault.Unsupportedf("the manifest field %q is not supported; a newer maintd may know it", outer[0].Name)
	}
	return fieldsMissingFrom(l.growingRecord(l.root), l.growingRecord(theirs)), nil
}

// UnknownNestedField returns "outer.inner" if a file's nested records have a field that
// the layout lacks, or else "". Such a field can be read past, but not carried over.
func (l *Layout) UnknownNestedField(data []byte) (string, error) {
	_, written, err := openStructs(data)
	if err != nil {
		return "", err
	}
	for _, field := range recordOf(written.Root()).Fields {
		ours := fieldNamed(l.root.Fields, field.Name)
		if ours == nil {
			continue
		}
		if added := fieldsMissingFrom(innermost(&ours.Type), innermost(&field.Type)); len(added) > 0 {
			return field.Name + "." + added[0].Name, nil
		}
	}
	return "", nil
}

// requireFields keeps a field whose name is damaged from being read as zero.
func requireFields(known, written *twmb.SchemaNode) error {
	for i := range known.Fields {
		field := &known.Fields[i]
		if field.HasDefault {
			continue
		}
		theirs := fieldNamed(written.Fields, field.Name)
		if theirs == nil {
			return fmt.Errorf("its records lack the field %s", field.Name)
		}
		// A record that is only referred to by name shows no fields.
		if nested := recordOf(&theirs.Type); len(nested.Fields) > 0 {
			if err := requireFields(&field.Type, nested); err != nil {
				return err
			}
		}
	}
	return nil
}

func fieldNamed(fields []twmb.SchemaField, name string) *twmb.SchemaField {
	for i := range fields {
		if fields[i].Name == name {
			return &fields[i]
		}
	}
	return nil
}

func fieldsMissingFrom(known, written *twmb.SchemaNode) []twmb.SchemaField {
	return slices.DeleteFunc(slices.Clone(written.Fields), func(f twmb.SchemaField) bool { return fieldNamed(known.Fields, f.Name) != nil })
}

// recordOf looks through the union with null that some writers put around a record.
func recordOf(node *twmb.SchemaNode) *twmb.SchemaNode {
	if len(node.Branches) == 2 {
		return &node.Branches[1]
	}
	return node
}

// innermost looks through unions with null, and arrays.
func innermost(node *twmb.SchemaNode) *twmb.SchemaNode {
	node = recordOf(node)
	if node.Items != nil {
		return innermost(node.Items)
	}
	return node
}
