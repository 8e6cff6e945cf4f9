package table

import (
	"context"
	"time"
)

// MaxCommits limits the snapshots that one call of Activity looks at.
const MaxCommits = 128

// ActivityReader tells what the table's writers are doing.
type ActivityReader interface {
	// Activity reads no manifest.
	Activity(ctx context.Context, query ActivityQuery) (Activity, error)
}

// ActivityQuery says what is wanted of a branch's activity.
type ActivityQuery struct {
	Branch      string
	WithCommits bool
	// Known, if set, is a commit of the branch. Those up to it are left out.
	Known *Commit
	// BranchesSince, unless zero, asks for the pending branches that began after it.
	BranchesSince time.Time
}

// Activity is what has lately been done to a branch, and what is about to be.
type Activity struct {
	// Commits are newest first.
	Commits []Commit
	Pending []PendingBranch
}

// Commit is a snapshot, as far as it shows who writes to the table.
type Commit struct {
	ID     int64      `json:"id"`
	TimeMs int64      `json:"ms"`
	Kind   CommitKind `json:"kind"`
	// IsUpsert marks a Streamed commit that deletes rows by key. It is known only in Iceberg.
	IsUpsert bool `json:"upsert,omitempty"`
	// User and Compactor are known only in Paimon.
	User      string    `json:"user,omitempty"`
	Compactor Compactor `json:"compactor,omitempty"`
	// AheadMs is for the caller: by how much TimeMs lay in the future when it first saw the commit.
	AheadMs int64 `json:"ahead,omitempty"`
}

// CommitKind says whether the writer of a commit would fail on finding files replaced.
type CommitKind uint8

// The kinds of commit.
const (
	Maintenance CommitKind = iota // it changes no row
	Streamed                      // a checkpoint of a streaming job, which would not fail
	BatchAppend                   // it would not fail, but a BatchChange may follow it
	BatchChange                   // MERGE, UPDATE, DELETE or an overwrite, which would fail
)

// Compactor says who has compacted data files in a commit.
type Compactor uint8

// The kinds of compactor.
const (
	NoCompactor    Compactor = iota
	OurCompactor             // some maintd
	BatchRival               // another engine's job, which has ended with the commit
	StreamingRival           // another engine's job, which goes on and would fail on finding files replaced
)

// PendingBranch is a branch to which another can be fast-forwarded, until that one gets a commit.
type PendingBranch struct {
	// Name says what it is, as in `branch "audit"`.
	Name string
	// Since is the time of its first commit, or of its creation if it has none.
	Since time.Time
}
