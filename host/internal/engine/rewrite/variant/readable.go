package variant

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"maintd/host/internal/base/fault"
)

// Java passes an unshredded variant on as it is, but builds a shredded one anew. So it fails
// on some values only once they are in a shredded file.

const (
	// sortedStrings is the bit of the metadata's first byte that promises ascending names.
	sortedStrings = 1 << 4
	// maxPaimonDepth is what Paimon's JSON parser allows. Its reader of shredded files is recursive.
	maxPaimonDepth = 1000
)

// searchableMetadata returns the current metadata, in which Iceberg must find each field by name.
// It withdraws a promise of order that does not hold for Java's strings.
func (v *splitter) searchableMetadata(metadata []byte) ([]byte, error) {
	isSorted := metadata[0]&sortedStrings != 0
	ascends := isSorted
	var last []byte
	for id := range v.dictionary.count {
		name, err := v.dictionary.name(id)
		if err != nil {
			return nil, err
		}
		ascends = ascends && utf8.Valid(name) && (id == 0 || Iceberg.compareNames(last, name) < 0)
		last = name
	}
	if ascends == isSorted {
		return metadata, nil
	}
	v.unsorted = append(v.unsorted[:0], metadata...)
	v.unsorted[0] &^= sortedStrings
	return v.unsorted, nil
}

// checkForPaimon walks all of a value, as Paimon's reader will.
func (v *splitter) checkForPaimon(value []byte, depth int) error {
	value, err := firstValue(value)
	if err != nil || basicType(value) == basicShortString {
		return err
	}
	if basicType(value) == basicPrimitive {
		if kind := value[0] >> 2; kind >= typeTime && kind <= typeTimestampNanos {
			return fault.Unsupportedf("it has a time or a timestamp in nanoseconds, " +
				"which Paimon cannot read from a shredded file")
		}
		return nil
	}
	if depth == maxPaimonDepth {
		return fault.Unsupportedf("it has more than %d levels, which is the limit in a shredded file", maxPaimonDepth)
	}
	c, err := parseContainer(value)
	if err == nil && basicType(value) == basicObject {
		err = v.checkDistinct(&c)
	}
	for i := 0; i < c.count && err == nil; i++ {
		var item []byte
		if item, err = c.item(i); err == nil {
			err = v.checkForPaimon(item, depth+1)
		}
	}
	return err
}

// checkDistinct refuses an object that has a name twice.
func (v *splitter) checkDistinct(object *container) error {
	v.names = v.names[:0]
	for i := range object.count {
		name, err := v.dictionary.name(unsignedAt(object.ids, i, object.idSize))
		if err != nil {
			return err
		}
		v.names = append(v.names, name)
	}
	slices.SortFunc(v.names, bytes.Compare)
	if len(slices.CompactFunc(v.names, bytes.Equal)) < object.count {
		return errDuplicate
	}
	return nil
}
