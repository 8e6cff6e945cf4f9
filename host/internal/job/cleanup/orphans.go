package cleanup

import (
	"context"
	"errors"
	"fmt"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/page"
	"maintd/host/internal/base/text"
	"maintd/host/internal/job"
	"maintd/host/internal/job/reach"
	"maintd/host/internal/job/trash"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// orphanFloor is how many files may go whatever their share: one failed job can double
// a small table.
const orphanFloor = 50

// OrphansJob defines orphans.
var OrphansJob = job.Define(job.Definition{
	Name: orphansJob, Deletes: true,
	Summary: "Move old files that a table does not refer to into the trash",
	Example: `  maintd orphans lake.shop.orders --dry-run
  maintd orphans lake.shop.orders --older-than 7d`,
}, Orphans)

// OrphansOptions say which unreferenced files may go.
type OrphansOptions struct {
	OlderThan      time.Duration `option:"older-than" default:"3d" help:"spare files that are younger than this"`
	Force          bool          `option:"force" help:"allow an older-than of under an hour"`
	MaxDeleteRatio float64       `option:"max-delete-ratio" default:"0.5" min:"0" max:"1" value:"SHARE" help:"stop if more than this share of the files, and more than 50, would go"`
	SharedRoots    bool          `option:"shared-roots" help:"also look in the folders that other tables may write to"`
	RemovalOptions
}

// Validate implements option.Validator. Only its age protects a file that a writer has yet to commit.
func (o OrphansOptions) Validate() error {
	if o.OlderThan < time.Hour && !o.Force {
		return fault.Usagef("older-than is under an hour, so files that a writer is about to commit could go; " +
			"if none is running, add --force (in a rule, force = true)")
	}
	return nil
}

// OrphansResult is what a sweep for orphans did.
type OrphansResult struct {
	Cleanup
	// FilesListed counts those that were looked at, live or not.
	FilesListed int `json:"files_listed"`
	// FilesYoung counts those among them that were too young to be judged.
	FilesYoung int `json:"files_young"`
}

var (
	skipForeign = table.Skip{Code: "nested_table", Reason: "these folders hold other tables"}
	skipShared  = table.Skip{Code: "shared_root", Reason: "other tables may write to these folders; if none does, add --shared-roots"}
)

// Orphans removes old files that the table does not refer to. With an error of class
// fault.Partial, it returns a result too.
func Orphans(ctx context.Context, run *job.Run, options OrphansOptions) (*OrphansResult, error) {
	ctx, save := withCache(ctx, run)
	defer save()
	result := &OrphansResult{}
	c, err := newCleaner(ctx, run, orphansJob, options.RemovalOptions, &result.Cleanup)
	if err != nil {
		return nil, err
	}
	c.listsSharedRoots = options.SharedRoots
	err = c.around(ctx, func() error { return c.removeOrphans(ctx, options, result) })
	if err != nil && (result.DryRun || !result.Changed()) {
		return nil, err
	}
	return result, err
}

func (c *cleaner) removeOrphans(ctx context.Context, options OrphansOptions, result *OrphansResult) error {
	orphans, live, err := c.findOrphans(ctx, options, result)
	if err != nil {
		return err
	}
	if orphans.Files == 0 {
		result.WhyIdle = result.whyNoOrphans(options)
		return nil
	}
	if orphans.Files > orphanFloor && float64(orphans.Files) > options.MaxDeleteRatio*float64(result.FilesListed) {
		refusal := fmt.Sprintf("%d of the table's %s look like orphans, which is more than max-delete-ratio (%g) allows; if a dry run shows that they are, raise it",
			orphans.Files, text.Count(result.FilesListed, "file"), options.MaxDeleteRatio)
		if !result.DryRun {
			return errors.New(refusal)
		}
		result.Skipped.Note(table.Skip{Code: "implausible_share", Reason: "a real run would stop: " + refusal})
	}
	c.list(func(trash.File) string { return "nothing refers to it" }, orphans)
	if result.DryRun {
		return nil
	}
	run, err := c.begin(ctx, orphansJob, orphans, nil)
	if err != nil {
		return err
	}
	result.RunID = &run.ID
	s := sweep{cleaner: c, run: run, removed: &trash.Tally{}, bytes: orphans.Bytes}
	if err := s.carryOut(ctx, live); err != nil {
		return err
	}
	if err := c.finish(ctx, run); err != nil {
		return err
	}
	if s.removed.Files > 0 || len(s.removed.Refused) == 0 || run.Files > 0 {
		return nil
	}
	// Every sweep meets the refused files again, and must not leave an empty run each time.
	result.RunID, result.PurgeAfter = nil, nil
	result.WhyIdle = "the storage refuses to remove the orphans"
	return run.Purge(ctx, &trash.Tally{})
}

func (r *OrphansResult) whyNoOrphans(options OrphansOptions) string {
	age := text.Duration(options.OlderThan)
	switch {
	case len(r.Skipped) > 0:
		return "there is no orphan outside what is left alone: " + firstOf(r.Skipped.Reasons())
	case r.FilesListed == 0:
		return "the table has no files"
	case r.FilesYoung == r.FilesListed:
		return fmt.Sprintf("no file is older than %s", age)
	default:
		return fmt.Sprintf("the table refers to every file that is older than %s", age)
	}
}

// Idle says why the job did nothing. It is empty if it did something.
func (r *OrphansResult) Idle() string { return r.idle(r.Changed()) }

// findOrphans lists before it reads references, so that a file which is committed in
// between is known to be live.
func (c *cleaner) findOrphans(ctx context.Context, options OrphansOptions, result *OrphansResult) (*trash.List, *reach.Set, error) {
	keepsExternal, err := c.keepsExternal(ctx)
	if err != nil {
		return nil, nil, err
	}
	whyUnlisted := skipShared
	if keepsExternal {
		whyUnlisted = skipExternal
	}
	listing, err := reach.List(ctx, c.Table.Store(), c.orphanScope, c.roots, reach.ListOptions{
		Before: time.Now().Add(-options.OlderThan), Shared: options.SharedRoots && !keepsExternal, Parallelism: options.Parallelism,
	})
	if err != nil {
		return nil, nil, err
	}
	live, err := c.referencesFor(ctx, listing)
	if err != nil {
		return nil, nil, err
	}
	result.FilesListed, result.FilesYoung = listing.Files, listing.Young
	for _, left := range []struct {
		why       table.Skip
		locations []string
	}{{skipForeign, listing.Foreign}, {whyUnlisted, listing.Shared}, {skipLink, listing.Links}} {
		if len(left.locations) > 0 {
			result.Skipped.Note(left.why, left.locations...)
		}
	}
	for _, link := range listing.Links {
		live.Add(store.Canonical(link)) // The link stays, so its target must.
	}
	orphans := &trash.List{}
	for place, size := range listing.Old() {
		switch location := c.roots.Location(place); live.Judge(location) {
		case reach.Doubtful:
			result.Skipped.Note(skipDoubtful, location)
		case reach.Unreachable:
			orphans.Add(trash.File{Place: place, Size: size})
		}
	}
	return orphans, live, nil
}

// referencesFor is verifiedReachable, but searches the catalogs for other tables only if one of
// the listed files could go.
func (c *cleaner) referencesFor(ctx context.Context, listing *reach.Listing) (*reach.Set, error) {
	if err := c.verify(ctx, nil); err != nil {
		return nil, err
	}
	live, err := c.ownReferences(ctx)
	if err != nil {
		return nil, err
	}
	for place := range listing.Old() {
		if live.Judge(c.roots.Location(place)) != reach.Unreachable {
			continue
		}
		if err := c.addShared(ctx, live); err != nil {
			return nil, err
		}
		break
	}
	return live, c.orphanScope.Confirm(ctx)
}

// Describe implements job.Result.
func (result *OrphansResult) Describe(p *page.Page) {
	orphans, size, listed := text.Count(result.FilesDeleted, "orphan"), text.Size(result.BytesDeleted), text.Count(result.FilesListed, "file")
	switch {
	case result.FilesDeleted == 0:
		p.Line("%s: no orphans among %s", result.Table, listed)
	case result.DryRun:
		p.Line("%s: would remove %s (%s) of %s", result.Table, orphans, size, listed)
	default:
		p.Line("%s: removed %s (%s) of %s", result.Table, orphans, size, listed)
	}
	if result.FilesYoung > 0 {
		p.Line("too young to judge: %s", text.Count(result.FilesYoung, "file"))
	}
	result.describeTrash(p)
}
