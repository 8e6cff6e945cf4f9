// Package abi is the contract between maintd and its strategies: what a
// strategy is told about a table, and what it may answer.
//
// A strategy only decides. The host checks every answer, and does all reading,
// writing and committing itself. docs/reference/abi.md describes the wire format.
package abi

import (
	"fmt"
	"slices"
)

// Version is the ABI version that this package speaks.
const Version = 1

// Strategy is a planner, a stats policy, or both. Its functions must not change
// the request, and must give the same answer to the same request.
type Strategy struct {
	Description Description
	Plan        func(*PlanRequest) (*Plan, error)
	Stats       func(*StatsRequest) (*StatsReply, error)
}

// Describe returns the description with the ABI version and the kinds filled in.
func (s Strategy) Describe() Description {
	d := s.Description
	d.ABI = Version
	d.Kinds = nil
	if s.Plan != nil {
		d.Kinds = append(d.Kinds, Planner)
	}
	if s.Stats != nil {
		d.Kinds = append(d.Kinds, Policy)
	}
	return d
}

// Description is what a strategy says about itself, once, when it is loaded.
type Description struct {
	ABI     int      `json:"abi"`
	Name    string   `json:"name"`
	Version string   `json:"version,omitempty"`
	Help    string   `json:"help,omitempty"`
	Kinds   []Kind   `json:"kinds"`
	Options []Option `json:"options,omitempty"`

	// Columns are the file columns to send, besides the size. A host that does
	// not know one refuses the plugin; it ignores an unknown optional one.
	Columns         []Column `json:"columns,omitempty"`
	OptionalColumns []Column `json:"optional_columns,omitempty"`

	Encoding Encoding  `json:"encoding,omitempty"` // Columnar if empty
	Scope    Scope     `json:"scope,omitempty"`    // TableScope if empty
	Features []Feature `json:"features,omitempty"`
}

// Wants reports whether the strategy asked for a file column.
func (d Description) Wants(c Column) bool {
	return c == ColumnSize || slices.Contains(d.Columns, c) || slices.Contains(d.OptionalColumns, c)
}

// Kind is a question that a strategy answers.
type Kind string

// The kinds of strategy.
const (
	Planner Kind = "planner" // which files should be rewritten together?
	Policy  Kind = "policy"  // which jobs are due?
)

// Encoding is how files and plans travel to and from a Wasm plugin.
type Encoding string

// The encodings.
const (
	Columnar Encoding = "columnar" // binary columns: fast
	JSON     Encoding = "json"     // needs only Extism's input and output
)

// Scope is how much of a table a planner must see in one call.
type Scope string

// The scopes.
const (
	TableScope     Scope = "table"
	PartitionScope Scope = "partition" // the host may split a table between partitions
)

// Feature names something that is not safe to ignore. The host uses one only
// with strategies that list it, and refuses a reply that relies on one it lacks.
type Feature string

// FeatureSortedRuns says that a planner understands units of kind SortedRuns.
const FeatureSortedRuns Feature = "sorted_runs"

// FeatureDeletesOnly is required by a plan with a DeletesOnly group, whose files an older host would rewrite.
const FeatureDeletesOnly Feature = "deletes_only"

// Option declares a setting. The host rejects names that are not declared and
// values that are not of the type, so a strategy checks only ranges.
type Option struct {
	Name    string     `json:"name"`
	Type    OptionType `json:"type"`
	Default string     `json:"default,omitempty"` // empty for none
	Help    string     `json:"help,omitempty"`
}

// OptionType says what users may write, and what the strategy then receives.
type OptionType string

// The option types. Every value arrives as a string.
const (
	StringOption   OptionType = "string"
	IntOption      OptionType = "int"      // a decimal 64-bit integer
	FloatOption    OptionType = "float"    // a finite decimal number
	BoolOption     OptionType = "bool"     // arrives as "true" or "false"
	SizeOption     OptionType = "size"     // "256MiB" arrives as a number of bytes
	DurationOption OptionType = "duration" // "90s" or "7d" arrives as a number of milliseconds
	ColumnsOption  OptionType = "columns"  // "a,b" arrives as field ids, "3,7"
)

// OptionError rejects an option's value. The user sees it as bad usage, not as
// a failure of the strategy.
type OptionError struct{ Message string }

func (e *OptionError) Error() string { return e.Message }

// OptionErrorf returns an *OptionError. The message should name the option.
func OptionErrorf(format string, args ...any) error {
	return &OptionError{Message: fmt.Sprintf(format, args...)}
}

func lookup(options, defaults map[string]string, name string) (string, bool) {
	if value, ok := options[name]; ok {
		return value, true
	}
	value, ok := defaults[name]
	return value, ok
}
