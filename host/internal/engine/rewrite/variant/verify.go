package variant

import (
	"bytes"
	"errors"
	"slices"

	"maintd/host/internal/engine/rewrite/column"
)

var errChanged = errors.New("it would not read back as the same value, which is a fault in maintd")

// verify assembles what was shredded from some rows, and compares it with them.
func (v *splitter) verify(in *column.Batch, from, to int) error {
	if err := v.assembler.Assemble(v.columns); err != nil {
		return err
	}
	given, got := in.Columns[v.value], &v.assembler.Value
	span := given.Span(from, to)
	if got.Levels() != span.EndLevel-span.FirstLevel {
		return errChanged
	}
	before := cursor{Column: given, level: span.FirstLevel, value: span.FirstValue}
	for after := (cursor{Column: got}); !after.isAtEnd(); {
		def, rep := before.levels()
		if gotDef, gotRep := after.levels(); gotDef != def || gotRep != rep {
			return errChanged
		}
		want, present, _ := before.take()
		value, _, _ := after.take()
		if !present {
			continue
		}
		metadata := in.Columns[v.metadata].Value(before.value - 1)
		if !sameNames(metadata, v.assembler.Metadata.Value(after.value-1)) {
			return errChanged
		}
		v.dictionary, _ = parseDictionary(metadata) // as it was for shredding
		if !v.sameValue(want, value) {
			return errChanged
		}
	}
	return nil
}

// sameNames compares two encoded dictionaries.
func sameNames(a, b []byte) bool {
	return a[0]|sortedStrings == b[0]|sortedStrings && bytes.Equal(a[1:], b[1:])
}

// sameValue allows for the encodings of a string, an array and an object. Other scalars must have the same bytes.
func (v *splitter) sameValue(a, b []byte) bool {
	if bytes.Equal(a, b) {
		return true
	}
	if x, isString := stringIn(a); isString {
		y, isString := stringIn(b)
		return isString && bytes.Equal(x, y)
	}
	if len(a) == 0 || basicType(a) < basicObject || !isBasic(b, basicType(a)) {
		return false
	}
	x, errX := parseContainer(a)
	y, errY := parseContainer(b)
	if errX != nil || errY != nil || x.count != y.count {
		return false
	}
	if basicType(a) == basicObject {
		return v.sameMembers(&x, &y)
	}
	for i := range x.count {
		p, errP := x.item(i)
		q, errQ := y.item(i)
		if errP != nil || errQ != nil || !v.sameValue(p, q) {
			return false
		}
	}
	return true
}

func (v *splitter) sameMembers(x, y *container) bool {
	first := len(v.members)
	defer func() { v.members = v.members[:first] }()
	for _, object := range [...]*container{x, y} {
		for i := range object.count {
			m, err := object.member(i, &v.dictionary)
			if err != nil {
				return false
			}
			v.members = append(v.members, m)
		}
		slices.SortFunc(v.members[len(v.members)-object.count:], func(p, q member) int { return bytes.Compare(p.name, q.name) })
	}
	both := v.members[first:]
	return slices.EqualFunc(both[:x.count], both[x.count:], func(p, q member) bool {
		return bytes.Equal(p.name, q.name) && v.sameValue(p.value, q.value)
	})
}

func stringIn(value []byte) (text []byte, isString bool) {
	value, err := firstValue(value)
	switch {
	case err != nil:
		return nil, false
	case basicType(value) == basicShortString:
		return value[1:], true
	case value[0] == primitiveHeader(typeString):
		return value[1+lengthBytes:], true
	}
	return nil, false
}
