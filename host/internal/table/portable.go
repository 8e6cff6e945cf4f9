package table

import (
	"maintd/host/internal/rewrite"
	"maintd/host/internal/schema"
)

// Portable is a Compaction whose tasks can run in other processes, each on a scan
// of its own of the same snapshot.
type Portable interface {
	// Basis is equal for two scans whose files, tasks and outputs mean the same.
	Basis() string
	// Detach returns an output's Tag and Observer as values, and Attach puts them back.
	Detach(output rewrite.Output) []schema.Value
	Attach(output *rewrite.Output, detached []schema.Value) error
}
