package meta

import "maintd/host/internal/format/paimon/tableschema"

// Producer says who writes a table's changelog.
type Producer string

// The values of changelog-producer.
const (
	NoProducer             Producer = "none"
	InputProducer          Producer = "input"
	LookupProducer         Producer = "lookup"
	FullCompactionProducer Producer = "full-compaction"
)

// KeyedMode is the options that say what the levels of a primary-key table mean.
type KeyedMode struct {
	Producer Producer
	// Vectors says that deletion vectors leave each key one row above level 0.
	Vectors bool
	// Lookup says that a record above level 0 is the whole value of its key. A
	// compaction must find the older value before a record leaves level 0.
	Lookup bool
	// HidesLevel0 says that batch readers skip level 0.
	HidesLevel0 bool
}

// KeyedModeOf is the zero mode for a table without a primary key.
func KeyedModeOf(s *tableschema.Schema) (mode KeyedMode) {
	if len(s.PrimaryKeys) == 0 {
		return mode
	}
	options := s.Options
	isFirstRow := options.Word("merge-engine", "") == "first-row"
	mode.Producer = Producer(options.Word("changelog-producer", string(NoProducer)))
	mode.Vectors = options.Bool("deletion-vectors.enabled", false)
	mode.Lookup = isFirstRow || mode.Vectors || mode.Producer == LookupProducer || options.Bool("force-lookup", false)
	mode.HidesLevel0 = isFirstRow
	if mode.Vectors {
		mode.HidesLevel0 = !options.Bool("deletion-vectors.merge-on-read", false)
	}
	return mode
}
