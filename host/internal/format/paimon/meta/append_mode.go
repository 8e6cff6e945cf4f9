package meta

import "maintd/host/internal/format/paimon/tableschema"

// AppendMode is the options that say what the rows of an append table's files mean.
type AppendMode struct {
	Vectors, Tracking, Evolution bool
}

// ModeOf reads the mode from a schema's options.
func ModeOf(s *tableschema.Schema) AppendMode {
	return AppendMode{
		Vectors:   s.Options.Bool("deletion-vectors.enabled", false),
		Tracking:  s.Options.Bool("row-tracking.enabled", false),
		Evolution: s.Options.Bool("data-evolution.enabled", false),
	}
}

// HashIndex files say which bucket a key is in. A compaction moves no key.
const HashIndex = "HASH"
