package compact

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/tableschema"
)

// statsMode says what a manifest entry records of a column.
type statsMode struct {
	counts bool
	// boundLength is the most code points or bytes in a bound; 0 means no bounds.
	boundLength int
}

func parseStatsMode(mode string) (statsMode, error) {
	switch mode {
	case "none":
		return statsMode{}, nil
	case "counts":
		return statsMode{counts: true}, nil
	case "full":
		return statsMode{true, math.MaxInt}, nil
	}
	digits, hasPrefix := strings.CutPrefix(mode, "truncate(")
	digits, hasSuffix := strings.CutSuffix(digits, ")")
	if length, err := strconv.Atoi(digits); hasPrefix && hasSuffix && err == nil && length > 0 {
		return statsMode{true, length}, nil
	}
	return statsMode{}, fault.Unsupportedf("the stats-mode %q is not supported; use none, counts, truncate(N) or full", mode)
}

// statsWriter turns an output's metrics into its entry's value statistics.
type statsWriter struct {
	columns schema.Schema
	modes   []statsMode
	dense   bool
}

func newStatsWriter(s *tableschema.Schema) (statsWriter, error) {
	writer := statsWriter{columns: s.Columns, dense: s.Options.Bool("metadata.stats-dense-store", true)}
	numbers := s.Options.Numbers()
	keepFirst := numbers.Int("metadata.stats-keep-first-n-columns", -1)
	for i, column := range s.Columns {
		fallback := s.Options.Word("metadata.stats-mode", "truncate(16)")
		if keepFirst >= 0 && i >= keepFirst {
			fallback = "none"
		}
		mode, err := parseStatsMode(s.Options.Word("fields."+column.Name+".stats-mode", fallback))
		if err != nil {
			return writer, err
		}
		if s.IsBlob(column.ID) {
			mode = statsMode{} // the stored bytes only say where the value is
		}
		writer.modes = append(writer.modes, mode)
	}
	return writer, numbers.Err()
}

// encode returns the statistics, and the columns they cover unless that is all.
func (w statsWriter) encode(output rewrite.Output) (manifest.Stats, *[]string, error) {
	var (
		types        []schema.Type
		lower, upper []schema.Value
		nulls        []*int64
		names        = []string{}
	)
	for i, column := range w.columns {
		var least, most schema.Value
		var nullCount *int64
		isScalar := column.Type.Kind.IsPrimitive() || column.Type.Kind.IsGeospatial()
		if metrics, measured := output.Columns[column.ID]; measured && isScalar && w.modes[i].counts {
			nullCount = &metrics.Nulls
			least, most = w.modes[i].bounds(column.Type, metrics.Stats)
		} else if w.dense {
			continue
		}
		types, names = append(types, column.Type), append(names, column.Name)
		lower, upper, nulls = append(lower, least), append(upper, most), append(nulls, nullCount)
	}
	stats, err := manifest.NewStats(types, lower, upper, nulls)
	if len(names) == len(w.columns) {
		return stats, nil, err
	}
	return stats, &names, err
}

// bounds returns both bounds or neither. They must be right, since readers skip files by them.
func (m statsMode) bounds(t schema.Type, stats schema.Stats) (lower, upper schema.Value) {
	if m.boundLength == 0 || t.Kind.IsGeospatial() || stats.Lower == nil || stats.Upper == nil {
		return nil, nil
	}
	switch t.Kind {
	case schema.Float, schema.Double:
		if stats.NaNs != 0 {
			return nil, nil // Java orders NaN above every bound
		}
		return floatBounds(stats.Lower.(float64), stats.Upper.(float64))
	case schema.Timestamp, schema.TimestampTZ:
		if t.Precision > 6 {
			return nil, nil // as Java does for INT96
		}
	case schema.String:
		return stringBounds(stats.Lower.(string), stats.Upper.(string), m.boundLength)
	case schema.Binary:
		return binaryBounds(stats.Lower.([]byte), stats.Upper.([]byte), m.boundLength)
	}
	return stats.Lower, stats.Upper
}

// floatBounds take in both zeros if they touch one: SQL holds them equal, and
// Java's file skipping does not.
func floatBounds(lower, upper float64) (schema.Value, schema.Value) {
	if lower == 0 {
		lower = math.Copysign(0, -1)
	}
	if upper == 0 {
		upper = 0
	}
	return lower, upper
}

func stringBounds(lower, upper string, length int) (schema.Value, schema.Value) {
	if !utf8.ValidString(lower) || !utf8.ValidString(upper) {
		return nil, nil
	}
	lower = firstRunes(lower, length)
	prefix := firstRunes(upper, length)
	if prefix == upper {
		return lower, upper
	}
	runes := []rune(prefix)
	for i, r := range slices.Backward(runes) {
		r++
		if r == 0xd800 {
			r = 0xe000 // past the surrogates
		}
		if r <= utf8.MaxRune {
			return lower, string(append(runes[:i], r))
		}
	}
	return nil, nil
}

func firstRunes(s string, n int) string {
	for offset := range s {
		n--
		if n < 0 {
			return s[:offset]
		}
	}
	return s
}

func binaryBounds(lower, upper []byte, length int) (schema.Value, schema.Value) {
	lower = lower[:min(len(lower), length)]
	if len(upper) <= length {
		return lower, upper
	}
	for i, b := range slices.Backward(upper[:length]) {
		if b < 0xff {
			return lower, append(slices.Clone(upper[:i]), b+1)
		}
	}
	return nil, nil
}
