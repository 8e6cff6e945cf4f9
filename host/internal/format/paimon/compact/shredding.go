package compact

import (
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/sharedmap"
	"maintd/host/internal/format/paimon/tableschema"
)

const defaultMapColumns = 256

var placements = map[string]sharedmap.Placement{
	"lru": sharedmap.LeastRecentlyUsed, "plain": sharedmap.Plain, "sequential": sharedmap.Sequential,
}

// shreddingOf reads the options that shred variants and maps.
func shreddingOf(s *tableschema.Schema) (rewrite.Shredding, error) {
	declared, err := s.DeclaredShreddings()
	if err != nil {
		return rewrite.Shredding{}, err
	}
	shredding := rewrite.Shredding{Declared: declared, Maps: map[int]sharedmap.Shredding{}}
	shredding.FollowInputs = declared == nil && s.Options.Bool("variant.inferShreddingSchema", false)
	for _, column := range s.Columns {
		if s.Options.Word("fields."+column.Name+".map.storage-layout", "default") == "default" {
			continue
		}
		if shredding.Maps[column.ID], err = mapShredding(s, column); err != nil {
			return rewrite.Shredding{}, err
		}
	}
	return shredding, nil
}

// mapShredding refuses what Java cannot write either.
func mapShredding(s *tableschema.Schema, column schema.Field) (sharedmap.Shredding, error) {
	prefix, numbers, t := "fields."+column.Name+".map.", s.Options.Numbers(), column.Type
	layout := s.Options.Word(prefix+"storage-layout", "")
	policy := s.Options.Word(prefix+"shared-shredding.column-placement-policy", "lru")
	placement, isKnown := placements[policy]
	columns := numbers.Int(prefix+"shared-shredding.max-columns", defaultMapColumns)
	err := numbers.Err()
	switch {
	case err != nil:
	case layout != "shared-shredding":
		err = fault.Unsupportedf("compaction does not support %sstorage-layout=%s; use default or shared-shredding",
			prefix, layout)
	case !isKnown:
		err = fault.Unsupportedf("compaction does not support the placement policy %q of column %q; use lru, plain or sequential",
			policy, column.Name)
	case columns < 1 || columns > sharedmap.MaxColumns:
		err = fault.Unsupportedf("the table option %sshared-shredding.max-columns is %d; set it to between 1 and %d",
			prefix, columns, sharedmap.MaxColumns)
	case t.Kind != schema.Map || t.Fields[0].Type.Kind != schema.String || t.Fields[1].Required || hasVariant(s.Columns):
		err = fault.Unsupportedf("compaction supports shredded maps only from strings to optional values, and in tables "+
			"without variants; unset %sstorage-layout", prefix)
	}
	return sharedmap.Shredding{Columns: columns, Placement: placement}, err
}

func hasVariant(fields []schema.Field) bool {
	return slices.ContainsFunc(fields, func(f schema.Field) bool {
		return f.Type.Kind == schema.Variant || hasVariant(f.Type.Fields)
	})
}
