package compact

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
)

// metricsMode is how much of a column's bounds a manifest keeps, in characters
// or bytes.
type metricsMode int

const (
	modeNone    metricsMode = -1
	modeCounts  metricsMode = 0
	modeDefault metricsMode = 16
	modeFull    metricsMode = math.MaxInt32
)

const defaultInferredColumns = 100

var truncateMode = regexp.MustCompile(`^truncate\((\d{1,9})\)$`)

// parseMode falls back on a mode that it does not know, as Java does.
func parseMode(text string, fallback metricsMode) metricsMode {
	text = strings.ToLower(text)
	switch text {
	case "none":
		return modeNone
	case "counts":
		return modeCounts
	case "full":
		return modeFull
	}
	if m := truncateMode.FindStringSubmatch(text); m != nil {
		if length, _ := strconv.Atoi(m[1]); length > 0 {
			return metricsMode(length)
		}
	}
	return fallback
}

// metricsConfig says which metrics a table's manifests record.
type metricsConfig struct {
	columns schema.Schema
	modes   map[int]metricsMode // of every primitive field
}

func newMetricsConfig(p meta.Properties, layout *meta.Layout) (*metricsConfig, error) {
	limit, err := p.Int("write.metadata.metrics.max-inferred-column-defaults", defaultInferredColumns)
	if err != nil {
		return nil, err
	}
	if limit < 0 {
		limit = defaultInferredColumns
	}
	c := &metricsConfig{columns: layout.Schema.Fields, modes: map[int]metricsMode{}}
	fields, fallback := leaves(c.columns), modeDefault
	if configured, ok := p["write.metadata.metrics.default"]; ok {
		fallback = parseMode(configured, modeDefault)
	} else if int64(len(fields)+countStructs(c.columns)) > limit {
		fallback = modeNone
		for _, f := range fields[:min(int64(len(fields)), limit)] {
			c.modes[f.ID] = modeDefault
		}
	}
	for _, f := range fields {
		mode, inferred := c.modes[f.ID]
		if !inferred {
			mode = fallback
		}
		if mode <= modeCounts && slices.Contains(layout.SortedBy, f.ID) {
			mode = modeDefault
		}
		if configured, ok := p["write.metadata.metrics.column."+layout.Schema.Names[f.ID]]; ok {
			mode = parseMode(configured, fallback)
		}
		c.modes[f.ID] = mode
	}
	return c, nil
}

// leaves returns the fields without children, those of a struct before those
// nested in it: the order in which Java infers metrics.
func leaves(fields []schema.Field) []schema.Field {
	own := slices.DeleteFunc(slices.Clone(fields), func(f schema.Field) bool { return len(f.Type.Fields) > 0 })
	for _, f := range fields {
		own = append(own, leaves(f.Type.Fields)...)
	}
	return own
}

func countStructs(fields []schema.Field) (n int) {
	for _, f := range fields {
		if f.Type.Kind == schema.Struct {
			n++
		}
		for _, child := range f.Type.Fields {
			if f.Type.Kind == schema.Struct {
				n += countStructs([]schema.Field{child})
			} else { // Java does not count an element, key or value that is a struct
				n += countStructs(child.Type.Fields)
			}
		}
	}
	return n
}

// of returns an output's metrics. Inside lists and maps only sizes are kept.
func (c *metricsConfig) of(output rewrite.Output) manifest.Metrics {
	m := manifest.Metrics{
		Sizes: map[int]int64{}, Values: map[int]int64{}, Nulls: map[int]int64{}, NaNs: map[int]int64{},
		Lower: map[int][]byte{}, Upper: map[int][]byte{},
	}
	for id, column := range output.Columns {
		if c.modes[id] != modeNone {
			m.Sizes[id] = column.Bytes
		}
	}
	for _, f := range c.columns.ScalarsOf(hasMetrics) {
		column, ok := output.Columns[f.ID]
		mode := c.modes[f.ID]
		if !ok || mode == modeNone {
			continue
		}
		m.Values[f.ID], m.Nulls[f.ID] = column.Values, column.Nulls
		if f.Type.Kind.IsFloating() {
			m.NaNs[f.ID] = column.NaNs
		}
		if mode == modeCounts || column.Lower == nil || misleadsJava(f.Type, column.Stats) {
			continue
		}
		if lower, ok := lowerBound(f.Type, column.Lower, int(mode)); ok {
			m.Lower[f.ID] = lower
		}
		if upper, ok := upperBound(f.Type, column.Upper, int(mode)); ok {
			m.Upper[f.ID] = upper
		}
	}
	for _, f := range c.columns {
		if slices.Contains(output.Shredded, f.ID) && c.modes[f.ID] > modeCounts {
			m.Lower[f.ID], m.Upper[f.ID] = []byte(noVariantBounds), []byte(noVariantBounds)
		}
	}
	return m
}

func hasMetrics(k schema.Kind) bool { return k.IsPrimitive() || k.IsGeospatial() }

// noVariantBounds is an empty dictionary and an empty object, which bounds no path. Spark takes a
// file without bounds for unshredded, once the table no longer asks for shredding.
const noVariantBounds = "\x01\x00\x00" + "\x02\x00\x00"

// misleadsJava reports whether bounds are UUIDs that Java, which compares them as
// signed numbers, would take for an empty range. It would then skip the file's
// equality deletes.
func misleadsJava(t schema.Type, stats schema.Stats) bool {
	return t.Kind == schema.UUID && stats.Lower.([]byte)[0]>>7 != stats.Upper.([]byte)[0]>>7
}

// lowerBound gives no bound for text that is not UTF-8, which readers would
// decode to something else.
func lowerBound(t schema.Type, value schema.Value, length int) ([]byte, bool) {
	encoded := meta.EncodeValue(t, value)
	switch t.Kind {
	case schema.String:
		end := 0
		for ; length > 0 && end < len(encoded); length-- {
			_, size := utf8.DecodeRune(encoded[end:])
			end += size
		}
		return encoded[:end], utf8.Valid(encoded[:end])
	case schema.Binary:
		return encoded[:min(len(encoded), length)], true
	default:
		return encoded, true
	}
}

func upperBound(t schema.Type, value schema.Value, length int) ([]byte, bool) {
	prefix, ok := lowerBound(t, value, length)
	if !ok || len(prefix) == len(meta.EncodeValue(t, value)) {
		return prefix, ok
	}
	prefix = slices.Clone(prefix)
	for len(prefix) > 0 {
		last, size, limit := rune(prefix[len(prefix)-1]), 1, rune(math.MaxUint8)
		if t.Kind == schema.String {
			last, size = utf8.DecodeLastRune(prefix)
			limit = utf8.MaxRune
		}
		prefix = prefix[:len(prefix)-size]
		switch {
		case last == limit:
		case t.Kind != schema.String:
			return append(prefix, byte(last+1)), true
		case last == 0xD7FF: // the surrogates follow
			return utf8.AppendRune(prefix, 0xE000), true
		default:
			return utf8.AppendRune(prefix, last+1), true
		}
	}
	return nil, false
}
