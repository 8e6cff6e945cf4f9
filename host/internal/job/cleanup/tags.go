package cleanup

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/page"
	"maintd/host/internal/base/text"
	"maintd/host/internal/job"
	"maintd/host/internal/table"
)

const tagsJob = "tags"

// TagsJob defines tags.
var TagsJob = job.Define(job.Definition{
	Name: tagsJob, Deletes: true, WhyNot: onlyPaimon[table.Tagger],
	Summary: "Create a Paimon table's automatic tags, and move its expired tags to the trash",
	Example: "  maintd tags lake.shop.orders --dry-run",
}, Tags)

// TagsOptions say whose tags to bring up to date.
type TagsOptions struct {
	job.OnBranch
	RemovalOptions
}

// TagsResult is the tags that came and went, and the files that went with them.
type TagsResult struct {
	Cleanup
	Created []Tag `json:"created"`
	Deleted []Tag `json:"deleted"`
}

// Tag is a tag that was created or deleted, and why.
type Tag struct {
	Name       string `json:"name"`
	SnapshotID string `json:"snapshot_id"`
	Reason     string `json:"reason"`
}

// Changed reports whether anything was, or would be, created or removed.
func (r *TagsResult) Changed() bool { return len(r.Created)+len(r.Deleted) > 0 || r.Cleanup.Changed() }

// Idle says why the job did nothing. It is empty if it did something.
func (r *TagsResult) Idle() string { return r.idle(r.Changed()) }

func tagsOf(changes []table.TagChange) []Tag {
	tags := make([]Tag, len(changes))
	for i, change := range changes {
		tags[i] = Tag{change.Name, strconv.FormatInt(change.SnapshotID, 10), change.Reason}
	}
	return tags
}

// Tags creates the automatic tags that are due, and then moves those that have expired to
// the trash, with the files that only they held. A result can come with an error.
func Tags(ctx context.Context, run *job.Run, options TagsOptions) (*TagsResult, error) {
	tagger, ok := run.Target.Table.(table.Tagger)
	if !ok {
		return nil, refuseLifecycle(run.Target, tagsJob)
	}
	plan, err := tagger.PlanTags(ctx, options.Branch, time.Now())
	if err != nil {
		return nil, err
	}
	ctx, save := withCache(ctx, run)
	defer save()
	removal := &ExpireResult{}
	c, err := newCleaner(ctx, run, tagsJob, options.RemovalOptions, &removal.Cleanup)
	if err != nil {
		return nil, err
	}
	c.cleanable = tagCleanable{c.cleanable, plan}

	created, deleted := plan.Due(), plan.Expired()
	if !options.DryRun {
		created, err = plan.Create(ctx)
	}
	if err == nil {
		err = c.around(ctx, func() error { return c.expire(ctx, expiryRequest{}, removal) })
	}
	if !options.DryRun {
		deleted = plan.Deleted()
	}
	result := &TagsResult{removal.Cleanup, tagsOf(created), tagsOf(deleted)}
	for _, why := range plan.Spared() {
		result.Skipped.Note(why)
	}
	result.WhyIdle = ""
	if len(created)+len(deleted) == 0 {
		result.WhyIdle = cmp.Or(firstOf(result.Skipped.Reasons()), "no tag is due, and none is past its retention")
	}
	switch {
	case err != nil && (options.DryRun || !result.Changed()):
		return nil, err
	case err != nil && fault.ClassOf(err) != fault.Unknown && fault.ClassOf(err) != fault.Partial:
		err = fault.Errorf(fault.Partial, "partly done: created %s and deleted %d, but %w", text.Count(len(created), "tag"), len(deleted), err)
	case !options.DryRun && len(created)+len(deleted) > 0:
		c.log.Info("tags updated", "created", len(created), "deleted", len(deleted))
	}
	return result, err
}

// tagCleanable is a table whose expiry is the removal of tags.
type tagCleanable struct {
	table.Cleanable
	plan table.TagPlan
}

func (t tagCleanable) PlanExpiry(context.Context, table.Retention) (table.Expiry, error) {
	return t.plan.Removal(), nil
}

// Describe implements job.Result.
func (result *TagsResult) Describe(p *page.Page) {
	created, files, size := text.Count(len(result.Created), "tag"), text.Count(result.FilesDeleted, "file"), text.Size(result.BytesDeleted)
	var rows [][]any
	for _, tag := range result.Created {
		rows = append(rows, []any{"create", tag.Name, tag.SnapshotID, tag.Reason})
	}
	for _, tag := range result.Deleted {
		rows = append(rows, []any{"delete", tag.Name, tag.SnapshotID, tag.Reason})
	}
	switch {
	case len(rows)+result.FilesDeleted == 0:
		p.Line("%s: no tags to create or delete%s", result.Table, because(result.WhyIdle))
	case result.DryRun:
		p.Line("%s: would create %s, delete %d and remove %s (%s)", result.Table, created, len(result.Deleted), files, size)
	default:
		p.Line("%s: created %s, deleted %d and removed %s (%s)", result.Table, created, len(result.Deleted), files, size)
	}
	if len(rows) > 0 {
		p.Table([]any{"action", "tag", "snapshot", "reason"}, rows)
	}
	result.describeTrash(p)
}
