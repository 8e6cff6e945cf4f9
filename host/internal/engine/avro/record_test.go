package avro

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
)

const sampleSchema = `{"type": "record", "name": "r", "fields": [
	{"name": "n", "field-id": 1, "type": ["null", "long"]},
	{"name": "f", "field-id": 2, "type": "float"},
	{"name": "list", "field-id": 3, "type": {"type": "array", "items": {"type": "record", "name": "e", "fields": [
		{"name": "s", "field-id": 4, "type": "string"}, {"name": "b", "field-id": 5, "type": "boolean"}]}}}]}`

// Damage gives an error or other values, and never a panic.
func FuzzRecords(f *testing.F) {
	typ, err := Parse([]byte(sampleSchema))
	if err != nil {
		f.Fatal(err)
	}
	whole, err := appendValue(nil, typ, Values{1: 7, 2: 1.5, 3: []any{Values{4: "text", 5: true}}})
	if err != nil {
		f.Fatal(err)
	}
	for i := range whole {
		f.Add(whole[:i+1])
		for _, b := range []byte{0x01, 0x7e, 0xff} {
			damaged := bytes.Clone(whole)
			damaged[i] = b
			f.Add(damaged)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		c, r := cursor{data: data}, newRecord(typ)
		if c.split(r); c.failed {
			return
		}
		items := 0
		r.Each(3, func(e *Record) { items++; e.Get(4); e.Get(5) })
		copied, err := appendValue(nil, typ, r)
		if err != nil || !bytes.HasPrefix(data, copied) || items != len(r.Get(3).([]any)) {
			t.Errorf("%x was copied as %x, with %d items: %v", data, copied, items, err)
		}
	})
}

func TestSchemasBeyondTheLimitsAreRefused(t *testing.T) {
	doubling := `{"type": "record", "name": "t0", "fields": [{"name": "a", "type": "null"}]}`
	for i := range 20 {
		doubling = fmt.Sprintf(`{"type": "record", "name": "t%d", "fields": [{"name": "a", "type": %s}, {"name": "b", "type": "t%d"}]}`, i+1, doubling, i)
	}
	for words, schema := range map[string]string{
		"no bytes":    `{"type": "array", "items": {"type": "record", "name": "e", "fields": [{"name": "a", "type": "null"}]}}`,
		"more than":   doubling,
		"deeper":      strings.Repeat("[", 50) + `"int"` + strings.Repeat("]", 50),
		"not defined": `{"type": "record", "name": "r", "fields": [{"name": "next", "type": "r"}]}`,
	} {
		if _, err := Parse([]byte(schema)); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("want %q, got %v", words, err)
		}
	}
}
