package scan

import (
	"reflect"
	"slices"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/merge/keyed"
	"maintd/host/internal/format/paimon/binaryrow"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/table"
)

var (
	skipKeyRange  = &table.Skip{Code: "key_range", Reason: "the file's entry has no usable range of keys"}
	skipOtherKey  = &table.Skip{Code: "key_change", Reason: "the file was written under another primary key"}
	skipPostponed = &table.Skip{Code: "postponed", Reason: "the file has not been given a bucket yet"}
)

// SortKey is the columns that files are sorted by: the primary key without the
// partition's columns.
func SortKey(s *tableschema.Schema) []schema.Field {
	return slices.DeleteFunc(slices.Clone(s.PrimaryKeys), func(key schema.Field) bool {
		return slices.ContainsFunc(s.PartitionKeys, func(f schema.Field) bool { return f.ID == key.ID })
	})
}

// describeKeys gives a file of a primary-key table its Keys.
func (s *Scan) describeKeys(file *LiveFile, data *manifest.DataFile) {
	key := SortKey(s.Schemas.Current)
	isSame := func(a, b schema.Field) bool { return a.ID == b.ID && reflect.DeepEqual(a.Type, b.Type) }
	var usable bool
	file.Keys, usable = KeysOf(data, tableschema.TypesOf(key))
	if s.Expiry != nil {
		times := readStats(data, file.Schema, s.Schemas.Current, []int{s.Expiry.Column})
		// Cast times have no bounds. One rewrite gives them some.
		isCast := file.Schema.Casts[s.Expiry.Column] != nil
		file.HasExpired = isCast || s.Expiry.Covers(times[s.Expiry.Column].Lower)
	}
	switch {
	case file.SkipReason != nil:
	case file.Bucket.Bucket < 0:
		file.SkipReason = skipPostponed
	case file.Schema.ID != s.Schemas.Current.ID && !slices.EqualFunc(SortKey(file.Schema.Schema), key, isSame):
		file.SkipReason = skipOtherKey
	case !usable:
		file.SkipReason = skipKeyRange
	}
}

// KeysOf leaves out a range that is not usable.
func KeysOf(data *manifest.DataFile, types []schema.Type) (keys *table.Keys, usable bool) {
	keys = &table.Keys{Retractions: table.Unknown}
	if data.DeleteRows != nil && *data.DeleteRows >= 0 {
		keys.Retractions = *data.DeleteRows
	}
	least, leastErr := binaryrow.Decode(data.MinKey, types)
	most, mostErr := binaryrow.Decode(data.MaxKey, types)
	if leastErr != nil || mostErr != nil || keyed.CompareKeys(least, most) > 0 {
		return keys, false
	}
	keys.Min, keys.Max = least, most
	return keys, true
}
