package project

import (
	"slices"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

// icebergReading follows Spark's two readers and the generic one. They go by the file's
// annotation, and show a number that has none as the table's own. Where one of them fails,
// the others decide.
func icebergReading(stored, wanted *column.Leaf, hasDictionary func(*column.Leaf) bool) (reading, error) {
	source, target := stored.Type.Kind, wanted.Type.Kind
	isPlainNumber := source.IsInteger() && !stored.Unsigned && stored.Physical == wanted.Physical
	switch {
	case isPlainNumber && (target == schema.Date || target == schema.Time || isTimestamp(target)):
		return takenFor(stored, wanted.Type), nil
	case source == schema.Date && target == schema.Int32,
		isTimestamp(source) && stored.Type.Precision == micros && target == schema.Int64:
		return takenFor(stored, wanted.Type), nil
	case isTimestamp(source) && isTimestamp(target) && wanted.Type.Precision == micros:
		return icebergTimestamps(stored, wanted, hasDictionary)
	case target == schema.Decimal:
		return reading{as: stored}, refuseOtherScale(stored, wanted.Type.Scale)
	case stored.Unsigned && stored.Physical == column.Int32:
		// From 2^31 on, the generic reader shows a negative number, and other libraries do not.
		r := takenFor(stored, stored.Type)
		r.cut = func(dst, value []byte) ([]byte, bool) { return append(dst, value...), column.Int(value) >= 0 }
		return r, nil
	default:
		return reading{as: stored}, nil
	}
}

func icebergTimestamps(stored, wanted *column.Leaf, hasDictionary func(*column.Leaf) bool) (reading, error) {
	switch {
	case stored.Physical == column.Int96:
		cut := cutInstants(stored, wanted)
		return reading{as: wanted, cut: func(dst, value []byte) ([]byte, bool) {
			// The time of day is cut toward zero, which differs only if it is negative.
			var whole [12]byte
			copy(whole[8:], value[8:])
			le.PutUint64(whole[:], uint64(column.Int(value[:8])/1000*1000))
			return cut(dst, whole[:])
		}}, nil
	case stored.Type.Precision == nanos: // Spark takes them for microseconds
		return reading{}, ambiguousf("it stores %s in nanoseconds, and the table has microseconds", stored.Name())
	case stored.Type.Precision == millis && len(stored.Path) == 1 && hasDictionary(stored): // nothing nested is read in batches
		return reading{}, otherUnitInDictionary(stored)
	default:
		return reading{as: stored}, nil
	}
}

// numberByPosition gives ids to the columns of a file that has none. Java numbers only the
// top level. It finds the parts of lists and maps by their place, but shows null for any
// struct, whose values a rewrite would therefore lose for good.
func numberByPosition(file, table *column.Node, hints Hints) (*column.Node, error) {
	root := *file
	root.Children = make([]*column.Node, len(file.Children))
	for i, child := range file.Children {
		numbered := *child
		numbered.ID = i + 1
		root.Children[i] = &numbered
	}
	if lost := hints.TableIDs.lostByPosition(root.Children); lost != nil {
		return nil, ambiguous("it has no field ids and the table no name mapping, so Java shows its column " +
			lost.Name + " nowhere; set the table property schema.name-mapping.default")
	}
	for _, wanted := range table.Children {
		isStored := wanted.ID >= 1 && wanted.ID <= len(root.Children)
		if hints.Rules.NamesMustAgree && (!isStored || root.Children[wanted.ID-1].Name != wanted.Name) {
			return nil, ambiguousf("it has no field ids, and does not have %s as its column number %d", wanted.Name, wanted.ID)
		}
		if isStored && hasStruct(wanted) {
			return nil, ambiguous("it has no field ids and the table no name mapping, so Java shows null for its column " +
				root.Children[wanted.ID-1].Name + ", which has a struct; set the table property schema.name-mapping.default")
		}
	}
	return &root, nil
}

// lostByPosition returns a column that has the name of one of the table's, and the number of none.
func (t *TableIDs) lostByPosition(numbered []*column.Node) *column.Node {
	if t == nil {
		return nil
	}
	hasID, hasName := map[int]bool{}, map[string]bool{}
	for _, field := range t.columns {
		hasID[field.ID], hasName[field.Name] = true, true
	}
	for _, stored := range numbered {
		if hasName[stored.Name] && !hasID[stored.ID] {
			return stored
		}
	}
	return nil
}

func hasStruct(n *column.Node) bool {
	return n.Kind == schema.Struct || n.Kind != schema.Variant && slices.ContainsFunc(n.Children, hasStruct)
}
