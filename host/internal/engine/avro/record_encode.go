package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
)

// Values is a record to be written: its fields by id, in the Go types of
// Record.Get, with Values or Edit for a nested record. The rest are null.
type Values map[int]any

// Edit is a record to be written that differs from Base only in Set.
type Edit struct {
	Base *Record
	Set  Values
}

// Encode returns a record of type t, given as for Writer.Append, in its most
// compact form: for holding many of them in memory.
func (t *Type) Encode(value any) ([]byte, error) { return appendValue(nil, t, value) }

func appendValue(out []byte, t *Type, value any) ([]byte, error) {
	if t.kind == union {
		i := slices.IndexFunc(t.branches, func(b *Type) bool { return (b.kind == null) == (value == nil) })
		if i < 0 {
			return nil, mismatch(value)
		}
		out, t = binary.AppendVarint(out, int64(i)), t.branches[i]
	}
	switch v := value.(type) {
	case nil:
		if t.kind == null {
			return out, nil
		}
	case bool:
		if t.kind == boolean && v {
			return append(out, 1), nil
		} else if t.kind == boolean {
			return append(out, 0), nil
		}
	case int:
		return appendValue(out, t, int64(v))
	case int64:
		if t.kind == integer {
			return binary.AppendVarint(out, v), nil
		}
	case float64:
		if t.kind == float {
			return binary.LittleEndian.AppendUint32(out, math.Float32bits(float32(v))), nil
		}
		if t.kind == double {
			return binary.LittleEndian.AppendUint64(out, math.Float64bits(v)), nil
		}
	case string:
		if t.kind == text {
			return appendBytes(out, v), nil
		}
	case []byte:
		if t.kind == blob {
			return appendBytes(out, v), nil
		} else if t.kind == fixed && len(v) == t.size {
			return append(out, v...), nil
		}
	case []any:
		if t.kind == array {
			return appendArray(out, t.branches[0], v)
		}
	case Values:
		return appendValue(out, t, Edit{Set: v})
	case *Record:
		return appendValue(out, t, Edit{Base: v})
	case Edit:
		if t.kind == record {
			return appendRecord(out, t, v)
		}
	}
	return nil, mismatch(value)
}

func mismatch(value any) error {
	if value == nil {
		return errors.New("a value is required")
	}
	return fmt.Errorf("its type cannot hold a %T", value)
}

func appendBytes[T string | []byte](out []byte, v T) []byte {
	return append(binary.AppendVarint(out, int64(len(v))), v...)
}

func appendArray(out []byte, item *Type, items []any) (_ []byte, err error) {
	if len(items) > 0 {
		out = binary.AppendVarint(out, int64(len(items)))
	}
	for _, v := range items {
		if out, err = appendValue(out, item, v); err != nil {
			return nil, err
		}
	}
	return append(out, 0), nil
}

func appendRecord(out []byte, t *Type, edit Edit) (_ []byte, err error) {
	for _, f := range t.fields {
		value, isSet := edit.Set[f.id]
		if !isSet && edit.Base != nil {
			if i := slices.Index(edit.Base.typ.fields, f); i >= 0 {
				out = append(out, edit.Base.raw[i]...)
				continue
			}
			value = edit.Base.Get(f.id)
		}
		if out, err = appendValue(out, f.typ, value); err != nil {
			return nil, fmt.Errorf("field %q: %w", f.name, err)
		}
	}
	return out, nil
}
