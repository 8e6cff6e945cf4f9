package cleanup

import (
	"context"
	"fmt"
	"slices"

	"maintd/host/internal/job/reach"
	"maintd/host/internal/store"
	"maintd/host/internal/store/cache"
	"maintd/host/internal/table"
)

// Every job that removes a table's files asks reachable which are needed. That answer holds
// only if the metadata is whole, and if it includes the other tables that have those files.

var skipExternal = table.Skip{
	Code:   "external_path",
	Reason: "a copy of this table, or its original, would have these files too; name the table through its catalog, which shows whether one does",
}

var skipStrayHead = table.Skip{
	Code:   "unknown_history",
	Reason: "these metadata files have commits that the catalog does not know, so all that they refer to stays; if no catalog has one as a table, delete it",
}

// verify refuses a table whose metadata disagrees with itself. Once is enough for a job.
func (c *cleaner) verify(ctx context.Context, expiring []table.ExpiringSnapshot) error {
	if c.verified {
		return nil
	}
	err := reach.Restart(ctx, func() error { return c.cleanable.Verify(ctx, expiring) })
	c.verified = err == nil
	return err
}

// verifiedReachable is reachable for a job that has planned no expiry.
func (c *cleaner) verifiedReachable(ctx context.Context) (*reach.Set, error) {
	if err := c.verify(ctx, nil); err != nil {
		return nil, err
	}
	return c.reachable(ctx)
}

// reachable reads afresh the references of the table, and of those that share its files.
func (c *cleaner) reachable(ctx context.Context) (*reach.Set, error) {
	live, err := c.ownReferences(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.addShared(ctx, live); err != nil {
		return nil, err
	}
	return live, c.orphanScope.Confirm(ctx)
}

// ownReferences is enough to keep a file, and never to remove one.
func (c *cleaner) ownReferences(ctx context.Context) (*reach.Set, error) {
	live, err := reach.Collect(ctx, func(ctx context.Context, visit table.Visitor) error {
		return c.cleanable.Reach(ctx, c.notingStrayHeads(visit))
	})
	if err == nil {
		cache.WalkedAll(ctx)
	}
	return live, err
}

func (c *cleaner) notingStrayHeads(visit table.Visitor) table.Visitor {
	return func(file table.Reference) error {
		if file.Kind == table.StrayHead && !slices.Contains(c.strayHeads, file.Location) {
			c.strayHeads = append(c.strayHeads, file.Location)
			c.result.Skipped.Note(skipStrayHead, file.Location)
		}
		return visit(file)
	}
}

// addShared adds the files in our folders that other tables need.
func (c *cleaner) addShared(ctx context.Context, live *reach.Set) error {
	sharers, err := c.findSharers(ctx)
	if err != nil {
		return err
	}
	for _, other := range sharers {
		err := reach.Restart(ctx, func() error {
			return other.Reach(ctx, func(file table.Reference) error {
				// A copy's own files have the names of ours, and would put those in doubt.
				if _, ours := c.roots.Find(file.Location); ours {
					live.Add(file.Location)
				}
				return nil
			})
		})
		if err != nil {
			return fmt.Errorf("%s shares files with this table, and it cannot be told which; if it is not in use, drop it without a purge: %w", other.Name, err)
		}
		c.result.Skipped.Note(table.Skip{Code: "shared_files", Reason: other.Name + " shares files with this table, and those that it needs stay"})
	}
	return nil
}

// sharing is what a job has learnt of a table's place among others.
type sharing struct {
	footprint  *table.Footprint
	sharers    []table.Neighbour
	searched   bool
	strayHeads []string
	// listsSharedRoots is set if the job looks for orphans where other tables may write.
	listsSharedRoots bool
}

func (c *cleaner) ownFootprint(ctx context.Context) (table.Footprint, error) {
	if c.footprint == nil {
		footprint, err := c.cleanable.Footprint(ctx)
		if err != nil {
			return footprint, err
		}
		c.footprint = &footprint
	}
	return *c.footprint, nil
}

// findSharers returns the table's other names, its copies, and the tables that write
// into the folders that the job sweeps.
func (c *cleaner) findSharers(ctx context.Context) ([]table.Neighbour, error) {
	if c.searched || c.Neighbours == nil {
		return c.sharers, nil
	}
	own, err := c.ownFootprint(ctx)
	if err != nil || own.Relocatable && len(own.Folders) == 0 {
		return nil, err
	}
	swept := []string{own.Home}
	if c.listsSharedRoots {
		swept = append(swept, own.Folders...)
	}
	c.sharers, err = c.Neighbours.Find(ctx, func(other table.Footprint) bool {
		isSameHome := store.Canonical(other.Home) == store.Canonical(own.Home)
		switch {
		case isSameHome:
			return !own.Relocatable // its references would be read from the same files as ours
		case own.Lineage != "" && other.Lineage == own.Lineage:
			return true
		default:
			return anyOverlap(other.Folders, swept) || c.listsSharedRoots && anyOverlap([]string{other.Home}, own.Folders)
		}
	})
	c.searched = err == nil
	return c.sharers, err
}

// anyOverlap reports whether one of some folders lies within one of the others, or around it.
func anyOverlap(folders, others []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		return slices.ContainsFunc(others, func(other string) bool {
			a, b := store.Canonical(folder), store.Canonical(other)
			return store.IsWithin(a, b) || store.IsWithin(b, a)
		})
	})
}

// keepsExternal reports whether files outside the table's own folder must stay, because
// the table was named by a folder that may be a copy.
func (c *cleaner) keepsExternal(ctx context.Context) (bool, error) {
	if len(c.roots.All) == 1 || c.Neighbours != nil && c.Neighbours.InCatalog() {
		return false, nil
	}
	own, err := c.ownFootprint(ctx)
	return own.Relocatable, err
}
