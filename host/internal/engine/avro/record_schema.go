package avro

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"maintd/host/internal/base/fault"
)

// Limits on a schema, with its named types expanded.
const (
	maxDepth = 32
	maxNodes = 100_000
)

const noID = -1

type kind uint8

const (
	null kind = iota
	boolean
	integer
	float
	double
	blob
	text
	fixed
	record
	array
	dictionary
	union
)

var primitives = map[string]kind{
	"null": null, "boolean": boolean, "int": integer, "long": integer,
	"float": float, "double": double, "bytes": blob, "string": text,
}

// Type is an Avro type. Logical types are left to the caller.
type Type struct {
	kind     kind
	size     int     // fixed
	branches []*Type // union; the one item type of an array or dictionary
	fields   []*field
	index    map[int]int // field id to position
	nodes    int
	json     any
}

type field struct {
	id   int
	name string
	typ  *Type
	json map[string]any
}

// Parse reads the schema of a record.
func Parse(schema []byte) (*Type, error) {
	decoder := json.NewDecoder(bytes.NewReader(schema))
	decoder.UseNumber()
	var tree any
	if err := decoder.Decode(&tree); err != nil {
		return nil, fmt.Errorf("bad Avro schema: %w", err)
	}
	t, err := namedTypes{}.parse(tree, 0)
	if err == nil && t.kind != record {
		err = errors.New("it is not a record")
	}
	if err != nil {
		return nil, fmt.Errorf("bad Avro schema: %w", err)
	}
	return t, nil
}

type namedTypes map[string]*Type

func (named namedTypes) parse(tree any, depth int) (*Type, error) {
	if depth > maxDepth {
		return nil, fault.Unsupportedf("it nests deeper than %d levels", maxDepth)
	}
	t := &Type{json: tree, nodes: 1}
	var children []any
	switch tree := tree.(type) {
	case string:
		if k, ok := primitives[tree]; ok {
			t.kind = k
			return t, nil
		}
		if known := named[simpleName(tree)]; known != nil {
			return known, nil
		}
		return nil, fmt.Errorf("type %q is not defined", tree)
	case []any:
		t.kind, children = union, tree
	case map[string]any:
		name, _ := tree["name"].(string)
		switch tree["type"] {
		case "record":
			err := named.parseFields(t, tree["fields"], depth)
			named[simpleName(name)] = t
			return t, err
		case "fixed":
			t.kind = fixed
			t.size = number(tree["size"])
			if t.size < 0 {
				return nil, fmt.Errorf("fixed type %q has no size", name)
			}
			named[simpleName(name)] = t
		case "enum":
			t.kind, named[simpleName(name)] = integer, t
		case "array":
			t.kind, children = array, []any{tree["items"]}
		case "map":
			t.kind, children = dictionary, []any{tree["values"]}
		default:
			primitive, _ := tree["type"].(string)
			k, isPrimitive := primitives[primitive]
			if !isPrimitive {
				return named.parse(tree["type"], depth+1)
			}
			t.kind = k
		}
	default:
		return nil, errors.New("a type is missing")
	}
	for _, child := range children {
		branch, err := named.parse(child, depth+1)
		if err != nil {
			return nil, err
		}
		t.branches, t.nodes = append(t.branches, branch), t.nodes+branch.nodes
	}
	if t.kind == array && t.branches[0].takesNoBytes() {
		return nil, errors.New("an array's items take no bytes, so nothing bounds their number")
	}
	return t, nil
}

func (t *Type) takesNoBytes() bool {
	if t.kind == record {
		return !slices.ContainsFunc(t.fields, func(f *field) bool { return !f.typ.takesNoBytes() })
	}
	return t.kind == null || t.kind == fixed && t.size == 0
}

func (named namedTypes) parseFields(t *Type, fields any, depth int) error {
	t.kind = record
	list, _ := fields.([]any)
	for _, item := range list {
		attributes, _ := item.(map[string]any)
		typ, err := named.parse(attributes["type"], depth+1)
		if err != nil {
			return err
		}
		name, _ := attributes["name"].(string)
		t.add(&field{id: number(attributes["field-id"]), name: name, typ: typ, json: attributes})
		if t.nodes > maxNodes {
			return fault.Unsupportedf("it has more than %d fields", maxNodes)
		}
	}
	return nil
}

func (t *Type) add(f *field) {
	if t.index == nil {
		t.index = map[int]int{}
	}
	if f.id != noID {
		t.index[f.id] = len(t.fields)
	}
	t.fields, t.nodes = append(t.fields, f), t.nodes+f.typ.nodes
}

func simpleName(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

func number(v any) int {
	digits, _ := v.(json.Number)
	if quoted, ok := v.(string); ok {
		digits = json.Number(quoted)
	}
	n, err := digits.Int64()
	if err != nil {
		return noID
	}
	return int(n)
}
