package scan

import (
	"math/big"
	"slices"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/paimon/binaryrow"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/tableschema"
)

// readStats returns what an entry says of the wanted columns, as values of
// their current types. What is doubtful or malformed is left unknown.
func readStats(file *manifest.DataFile, written *meta.FileSchema, current *tableschema.Schema, wanted []int) map[int]schema.Stats {
	names := file.ValueStatsColumns
	if names == nil {
		names = file.WriteColumns
	}
	count := len(written.Columns)
	if names != nil {
		count = len(*names)
	}
	lower, lowerErr := binaryrow.Parse(file.ValueStats.Min)
	upper, upperErr := binaryrow.Parse(file.ValueStats.Max)
	if lowerErr != nil || upperErr != nil || lower.Len() != count || upper.Len() != count {
		return nil
	}
	all := make(map[int]schema.Stats, len(wanted))
	slots := map[string]int{} // by name, if the entry lists its columns
	if names != nil {
		for slot, name := range slices.Backward(*names) {
			slots[name] = slot
		}
	}
	for _, id := range wanted {
		slot, wasWritten := written.Positions[id]
		position, exists := current.Positions[id]
		if !wasWritten || !exists {
			continue
		}
		from, to := written.Columns[slot], current.Columns[position]
		if names != nil {
			slot, wasWritten = slots[from.Name]
		}
		if !wasWritten || !from.Type.Kind.IsPrimitive() || written.Evolution.Refusals[id] != nil {
			continue
		}
		stats := schema.UnknownStats
		if nulls := file.ValueStats.NullCounts; nulls != nil && len(*nulls) == count {
			stats.Nulls = meta.OrUnknown((*nulls)[slot])
		}
		least, most := bound(lower, slot, from.Type), bound(upper, slot, from.Type)
		switch cast := written.Evolution.Casts[id]; { // No cast makes a null, so the count holds.
		case least == nil || most == nil:
		case cast != nil:
			stats.Lower, stats.Upper = cast.Bounds(least, most)
		default:
			stats.Lower, stats.Upper = widen(least, from.Type, to.Type), widen(most, from.Type, to.Type)
		}
		all[id] = stats
	}
	return all
}

func bound(row binaryrow.Row, slot int, t schema.Type) schema.Value {
	value, err := row.Value(slot, t)
	if err != nil || schema.IsNaN(value) {
		return nil
	}
	return value
}

func widen(value schema.Value, from, to schema.Type) schema.Value {
	if unscaled, isDecimal := value.(*big.Int); isDecimal {
		return unscaled.Mul(unscaled, schema.PowerOfTen(to.Scale-from.Scale))
	}
	return value
}
