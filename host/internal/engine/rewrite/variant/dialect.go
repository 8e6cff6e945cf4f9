// Package variant takes variants apart into the columns of Parquet's shredded form, and
// puts them together again. Between a task's reader and its writer, a variant is always
// the plain pair of metadata and value.
//
// A shredding is a schema.Type that says which parts have typed columns: a struct for an
// object, a list for an array, a primitive for a scalar, and Variant for a part that has none.
//
// It works on encoded bytes, so that what is not shredded keeps its exact encoding and its
// dictionary. arrow-go's builder makes both anew.
package variant

import (
	"bytes"
	"cmp"

	"maintd/host/internal/engine/rewrite/column"
)

// Dialect says whose Java reader decides what shredded columns mean.
type Dialect int

const (
	// Iceberg shows a value in the type of its column.
	Iceberg Dialect = iota
	// Paimon shows an integer or a decimal in the narrowest type that holds it.
	Paimon
)

// DialectOf returns the dialect that goes with a way to store variants.
func DialectOf(storage column.Storage) Dialect {
	if storage.PlainVariant {
		return Paimon
	}
	return Iceberg
}

// compareNames orders the fields of an object as the reader's binary search expects.
// Iceberg compares Java's strings, where the specification compares UTF-8.
func (d Dialect) compareNames(a, b []byte) int {
	if d == Paimon {
		return bytes.Compare(a, b)
	}
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			return cmp.Compare(utf16Rank(a[i]), utf16Rank(b[i]))
		}
	}
	return cmp.Compare(len(a), len(b))
}

// utf16Rank puts the lead bytes of U+E000 to U+FFFF after those of surrogate pairs.
func utf16Rank(b byte) int {
	if b == 0xEE || b == 0xEF {
		return int(b) + 0x100
	}
	return int(b)
}
