package paimon

import (
	"context"

	"maintd/host/internal/format/paimon/tableschema"
)

// publisher is a catalog's way of knowing and of advancing a branch's head.
type publisher interface {
	// checkSafe refuses a branch on which a commit could cost a writer its own.
	checkSafe(ctx context.Context, b *branch) error
	// latest returns the newest snapshot, or nil, and changes nothing.
	latest(ctx context.Context, b *branch) (*snapshot, error)
	// head is latest for a caller that will build on the snapshot: no writer can
	// replace it any more. It may fail with errLostRace.
	head(ctx context.Context, b *branch) (*snapshot, error)
	// publish makes next the child of parent, and settles the outcome even if
	// ctx is cancelled. Unless that is published there is an error, which is
	// errLostRace if another attempt is due.
	publish(ctx context.Context, b *branch, p proposal) (outcome, error)
}

// schemaKeeper is a publisher whose catalog also says which schema is the latest.
type schemaKeeper interface {
	latestSchema(ctx context.Context, b *branch) (*tableschema.Schema, error)
}

// proposal is a snapshot to publish, with what a catalog may want to know of it.
type proposal struct {
	parent, next *snapshot
	schema       *tableschema.Schema
	partitions   map[string]*partitionChange
}

// outcome is what became of a snapshot.
type outcome int

const (
	// uncertain: someone may have seen the snapshot, or may yet.
	uncertain outcome = iota
	// rejected: nobody has seen it, and nobody will.
	rejected
	published
)

// catalogKeepsHead reports whether a server, and not the folder, says which snapshot and schema are the latest.
func (t *paimonTable) catalogKeepsHead() bool {
	_, ok := t.publisher.(schemaKeeper)
	return ok
}
