package variant

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"maintd/host/internal/engine/rewrite/column"
)

func metadataOf(names ...string) []byte {
	var encoded [][]byte
	for _, name := range names {
		encoded = append(encoded, []byte(name))
	}
	return new(dictionary).extended(encoded)
}

func containerOf(basic int, items ...member) []byte {
	var b builder
	at := b.open()
	for _, item := range items {
		b.addMember(item)
	}
	b.close(at, basic)
	return b.data
}

func TestNamesStayMarkedAsSortedOnlyInIcebergsOrder(t *testing.T) {
	for names, staysSorted := range map[string]bool{"a b": true, "😀 \uff01": true, "\uff01 😀": false, "a a": false} {
		metadata := metadataOf(strings.Fields(names)...)
		want := bytes.Clone(metadata)
		metadata[0] |= sortedStrings
		if staysSorted {
			want = metadata
		}
		shredder, batch := shredderFor(column.Storage{}, metadata, containerOf(basicObject, member{value: []byte{0}}))
		if _, err := shredder.Shred(batch, 0, 1); err != nil {
			t.Fatal(err)
		}
		if got := shredder.variants[0].columns[0].Value(0); !bytes.Equal(got, want) {
			t.Errorf("%s: got the metadata %x, want %x", names, got, want)
		}
	}
}

func TestWhatPaimonCannotRebuildIsNotShredded(t *testing.T) {
	null := member{value: []byte{0}}
	eightBytes := func(kind int) []byte { return append([]byte{primitiveHeader(kind)}, make([]byte, 8)...) }
	deep := null.value
	for range maxPaimonDepth {
		deep = containerOf(basicArray, member{value: deep})
	}
	for _, c := range []struct {
		value  []byte
		phrase string
	}{
		{eightBytes(typeTime), "a time"},
		{eightBytes(typeTimestampNanos), "nanoseconds"},
		{eightBytes(typeTimestampTZNanos), "nanoseconds"},
		{containerOf(basicObject, null, member{id: 1, value: null.value}, null), "twice"},
		{containerOf(basicObject, member{id: 9, value: null.value}), "lacks the name"},
		{deep, "levels"},
	} {
		// The field z has no columns, so nothing but the check looks into it.
		value := containerOf(basicObject, member{id: 1, value: containerOf(basicArray, member{value: c.value})})
		_, err := reshred(t, column.Storage{PlainVariant: true}, metadataOf("y", "z"), value)
		if err == nil || !strings.Contains(err.Error(), c.phrase) {
			t.Errorf("got the error %v, want one with %q", err, c.phrase)
		}
		if _, err := reshred(t, column.Storage{}, metadataOf("y", "z"), value); err != nil {
			t.Errorf("%s: Iceberg reads it, and got the error %v", c.phrase, err)
		}
	}
}

func TestAnObjectWithARepeatedKeyIsNotTakenApart(t *testing.T) {
	null := member{value: []byte{0}}
	for _, name := range []string{"a", "z"} {
		_, err := reshred(t, column.Storage{}, metadataOf(name), containerOf(basicObject, null, null))
		if !errors.Is(err, errDuplicate) {
			t.Errorf("%s: got the error %v, want %v", name, err, errDuplicate)
		}
	}
}

func TestShreddingThatChangesAValueIsCaught(t *testing.T) {
	number := containerOf(basicArray, member{value: []byte{primitiveHeader(typeInt16), 44, 1}})
	shredder, batch := shredderFor(column.Storage{}, metadataOf("a", "b"), containerOf(basicObject, member{value: number}))
	if _, err := shredder.Shred(batch, 0, 1); err != nil {
		t.Fatal(err)
	}
	v := shredder.variants[0]
	v.columns[v.root.fields[0].element.firstTyped].Data[0]++
	if err := v.verify(batch, 0, 1); !errors.Is(err, errChanged) {
		t.Errorf("another number gave the error %v", err)
	}
	v.root.byName["a"] = v.root.byName["b"]
	if _, err := shredder.Shred(batch, 0, 1); !errors.Is(err, errChanged) {
		t.Errorf("a value in another field's columns gave the error %v", err)
	}
}
