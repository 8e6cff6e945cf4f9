package meta

import (
	"context"
	"errors"
	"time"

	"maintd/host/internal/format/paimon/tableschema"
)

// Publisher is how a catalog reads and advances a branch's head.
type Publisher interface {
	// CheckSafe refuses a branch on which our commit and a writer's could overwrite each other.
	CheckSafe(ctx context.Context, b *Branch) error
	// Latest returns the newest snapshot, or nil, and changes nothing.
	Latest(ctx context.Context, b *Branch) (*Snapshot, error)
	// Head is Latest for a caller that will build on the snapshot: no writer can replace it any more. It
	// may fail with ErrLostRace.
	Head(ctx context.Context, b *Branch) (*Snapshot, error)
	// Publish makes next the child of parent, and finds out the outcome even if ctx is cancelled. Any
	// outcome but Published comes with an error, which is ErrLostRace if another attempt is due.
	Publish(ctx context.Context, b *Branch, p Proposal) (Outcome, error)
}

// schemaSource is a publisher whose catalog also says which schema is the latest.
type schemaSource interface {
	LatestSchema(ctx context.Context, b *Branch) (*tableschema.Schema, error)
}

// Proposal is a snapshot to publish, with what a catalog may want to know of it.
type Proposal struct {
	Parent, Next     *Snapshot
	Schema           *tableschema.Schema
	PartitionChanges map[string]*PartitionChange
	// Landed, if set, is work that the next writer depends on. A publisher that has more to do
	// once the snapshot exists calls it first, and under its lock. It may do so twice.
	Landed func(context.Context)
}

// Outcome is what became of a snapshot.
type Outcome int

const (
	// Uncertain: someone may have seen the snapshot, or may yet.
	Uncertain Outcome = iota
	// Rejected: nobody has seen it, and nobody will.
	Rejected
	Published
)

// CatalogKeepsHead reports whether a server, and not the folder, says which snapshot and schema are the latest.
func (t *Table) CatalogKeepsHead() bool {
	_, ok := t.Publisher.(schemaSource)
	return ok
}

// AuthorizeCommit refuses a branch that a commit would harm. A job calls it before its
// work, and the commit again.
func (b *Branch) AuthorizeCommit(ctx context.Context) error {
	if err := b.Authorize(ctx); err != nil {
		return err
	}
	return b.Publisher.CheckSafe(ctx, b)
}

// ErrLostRace asks for another attempt.
var ErrLostRace = errors.New("another commit came first")

// PartitionChange is what a delta adds to one partition, less what it deletes.
type PartitionChange struct {
	Rows, Bytes, Files int64
	LastCreated        time.Time // of the added files
	TotalBuckets       int32
}
