package paimon

import (
	"context"
	"maps"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"maintd/host/internal/table"
)

const (
	// batchIdentifier is the commitIdentifier of every commit outside a stream.
	batchIdentifier = math.MaxInt64
	// maxSequenceProperty spares writers a scan for the next sequence number.
	maxSequenceProperty = "sequence.generation.max-sequence-number"
	maxStatisticsBytes  = 64 << 20
)

// buildSnapshot writes the base list for one attempt, and returns its snapshot.
func (c *committer) buildSnapshot(ctx context.Context, base *base) (*snapshot, error) {
	next := &snapshot{
		Version: snapshotVersion, UUID: uuid.NewString(), ID: 1, SchemaID: base.schema.ID,
		DeltaManifestList: c.delta.list.name, DeltaManifestListSize: &c.delta.list.size,
		CommitUser: c.user, CommitIdentifier: batchIdentifier, CommitKind: c.change.kind(),
		WriterVersion: strings.TrimSuffix("maintd-"+c.origin.Version, "-"), TimeMillis: time.Now().UnixMilli(),
		TotalRecordCount: new(c.delta.rows), DeltaRecordCount: c.delta.rows,
		Properties: map[string]string{
			"maintd.planner": c.origin.Planner, "maintd.planner-hash": c.origin.PlannerHash,
			"maintd.policy": c.origin.Policy, "maintd.policy-hash": c.origin.PolicyHash,
		},
	}
	maps.DeleteFunc(next.Properties, func(_, value string) bool { return value == "" })
	if base.snapshot != nil {
		if err := c.inherit(ctx, next, base); err != nil {
			return nil, err
		}
	}
	if totals, known := c.totalsOf(base); known {
		next.setTotals(totals.Plus(c.delta.amount()))
	}
	if amender, ok := c.change.(amender); ok {
		if err := amender.amend(ctx, base, c.files, next); err != nil {
			return nil, err
		}
	}
	list, err := c.files.writeList(ctx, base.manifests, manifestCodec(base))
	if err != nil {
		return nil, err
	}
	next.BaseManifestList, next.BaseManifestListSize = list.name, &list.size
	return next, next.seal()
}

// totalsOf returns a base's totals if they are known without any reading.
func (c *committer) totalsOf(base *base) (table.Amount, bool) {
	if base.snapshot != nil {
		if totals, recorded := base.snapshot.totals(); recorded {
			return totals, true
		}
	}
	return c.rememberedTotals(base.manifests)
}

// inherit is all else that a snapshot takes from its parent.
func (c *committer) inherit(ctx context.Context, next *snapshot, base *base) (err error) {
	parent := base.snapshot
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

// inheritedStatistics drops statistics of an older schema, as Java does.
func (c *committer) inheritedStatistics(ctx context.Context, base *base) (string, error) {
	statistics, err := c.statisticsOf(ctx, base.snapshot)
	if statistics == nil || statistics.SchemaID != base.schema.ID {
		return "", err
	}
	return base.snapshot.Statistics, nil
}
