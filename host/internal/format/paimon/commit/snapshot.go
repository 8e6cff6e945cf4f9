package commit

import (
	"context"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/table"
)

// maxSequenceProperty spares writers a scan for the next sequence number.
const maxSequenceProperty = "sequence.generation.max-sequence-number"

// buildSnapshot writes the base list for one attempt, and returns its snapshot.
func (c *Committer) buildSnapshot(ctx context.Context, base *Base) (*meta.Snapshot, error) {
	next := &meta.Snapshot{
		Version: meta.SnapshotVersion, UUID: uuid.NewString(), ID: 1, SchemaID: base.Schema.ID,
		DeltaManifestList: c.delta.list.name, DeltaManifestListSize: &c.delta.list.size,
		CommitUser: c.user, CommitIdentifier: meta.BatchIdentifier, CommitKind: c.change.Kind(),
		WriterVersion: strings.TrimSuffix("maintd-"+c.origin.Version, "-"), TimeMillis: time.Now().UnixMilli(),
		TotalRecordCount: new(c.delta.rows), DeltaRecordCount: c.delta.rows,
		Properties: map[string]string{
			"maintd.planner": c.origin.Planner, "maintd.planner-hash": c.origin.PlannerHash,
			"maintd.policy": c.origin.Policy, "maintd.policy-hash": c.origin.PolicyHash,
		},
	}
	maps.DeleteFunc(next.Properties, func(_, value string) bool { return value == "" })
	if base.Snapshot != nil {
		if err := c.inherit(ctx, next, base); err != nil {
			return nil, err
		}
	}
	if totals, known := c.totalsOf(base); known {
		next.SetTotals(totals.Plus(c.delta.amount()))
	}
	if amender, ok := c.change.(Amender); ok {
		if err := amender.Amend(ctx, base, c.files, next); err != nil {
			return nil, err
		}
	}
	list, err := c.files.writeList(ctx, base.Manifests, manifestCodec(base))
	if err != nil {
		return nil, err
	}
	next.BaseManifestList, next.BaseManifestListSize = list.name, &list.size
	return next, next.Encode()
}

// totalsOf returns a base's totals if they are known without any reading.
func (c *Committer) totalsOf(base *Base) (table.Amount, bool) {
	if base.Snapshot != nil {
		if totals, recorded := base.Snapshot.Totals(); recorded {
			return totals, true
		}
	}
	return c.CachedTotals(base.Manifests)
}

// inherit copies the remaining fields that a snapshot takes from its parent.
func (c *Committer) inherit(ctx context.Context, next *meta.Snapshot, base *Base) (err error) {
	parent := base.Snapshot
	next.ID = parent.ID + 1
	next.TimeMillis = max(next.TimeMillis, parent.TimeMillis) // time travel bisects by it
	*next.TotalRecordCount += *parent.TotalRecordCount
	next.IndexManifest, next.Watermark, next.NextRowID = parent.IndexManifest, parent.Watermark, parent.NextRowID
	// Without the parent's value we leave it out, and the next writer scans.
	if highest, err := strconv.ParseInt(parent.Properties[maxSequenceProperty], 10, 64); err == nil {
		next.Properties[maxSequenceProperty] = strconv.FormatInt(max(highest, c.delta.maxSequence), 10)
	}
	next.Statistics, err = c.inheritedStatistics(ctx, base)
	return err
}

// inheritedStatistics drops statistics of an older schema, as Java does, and those that are lost.
func (c *Committer) inheritedStatistics(ctx context.Context, base *Base) (string, error) {
	statistics, err := c.IntactStatistics(ctx, base.Snapshot)
	if statistics == nil || statistics.SchemaID != base.Schema.ID {
		return "", err
	}
	return base.Snapshot.Statistics, nil
}
