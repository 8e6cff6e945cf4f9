package job

import (
	"context"
	"strconv"
	"time"

	"maintd/host/internal/fault"
	"maintd/host/internal/table"
	"maintd/host/internal/text"
)

const tagsJob = "tags"

// TagsOptionDefaults says what holds for options that are not set.
var TagsOptionDefaults = map[string]string{
	"trash": ExpireOptionDefaults["trash"], "trash-grace": ExpireOptionDefaults["trash-grace"],
	"trash-in": ExpireOptionDefaults["trash-in"], "parallelism": ExpireOptionDefaults["parallelism"],
}

// TagsOptions come from ParseTagsOptions.
type TagsOptions struct{ removalOptions }

// ParseTagsOptions checks options and fills in the defaults.
func ParseTagsOptions(values map[string]string) (o TagsOptions, _ error) {
	err := setOptions(tagsJob, TagsOptionDefaults, TagsOptionDefaults, values, o.set)
	return o, err
}

// TagsRequest says whose tags to bring up to date.
type TagsRequest struct {
	Branch   string
	DryRun   bool
	Options  TagsOptions
	Progress Progress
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

func tagsOf(changes []table.TagChange) []Tag {
	tags := make([]Tag, len(changes))
	for i, change := range changes {
		tags[i] = Tag{change.Name, strconv.FormatInt(change.SnapshotID, 10), change.Reason}
	}
	return tags
}

// Tags creates the automatic tags that are due, and then moves those that have expired to
// the trash, with the files that only they held. A result can come with an error.
func (r *Runner) Tags(ctx context.Context, target Target, request TagsRequest) (*TagsResult, error) {
	tagger, ok := target.Table.(table.Tagger)
	if !ok {
		return nil, refuseLifecycle(target, tagsJob)
	}
	plan, err := tagger.PlanTags(ctx, request.Branch, time.Now())
	if err != nil {
		return nil, err
	}
	removal := &ExpireResult{}
	c, err := r.newCleaner(ctx, target, tagsJob, request.Options.removalOptions, &removal.Cleanup)
	if err != nil {
		return nil, err
	}
	c.cleanable, c.progress, removal.DryRun = tagCleanable{c.cleanable, plan}, request.Progress, request.DryRun

	created, deleted := plan.Due(), plan.Expired()
	if !request.DryRun {
		created, err = plan.Create(ctx)
	}
	if err == nil {
		err = c.around(ctx, func() error { return c.expire(ctx, ExpireRequest{DryRun: request.DryRun}, removal) })
	}
	if !request.DryRun {
		deleted = plan.Deleted()
	}
	result := &TagsResult{removal.Cleanup, tagsOf(created), tagsOf(deleted)}
	for _, why := range plan.Spared() {
		result.Skipped.note(why)
	}
	switch {
	case err != nil && (request.DryRun || !result.Changed()):
		return nil, err
	case err != nil && fault.ClassOf(err) != fault.Unknown && fault.ClassOf(err) != fault.Partial:
		err = fault.Errorf(fault.Partial, "partly done: created %s and deleted %d, but %w", text.Count(len(created), "tag"), len(deleted), err)
	case !request.DryRun && len(created)+len(deleted) > 0:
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
