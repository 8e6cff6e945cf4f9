package paimon

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

const earliestHint = "EARLIEST"

type discardFunc = func(context.Context, table.Reference) error

func errMovedOn(location string) error {
	return fault.Conflictf("%s changed after the expiry was planned; run the job again", location)
}

func (b *branch) snapshotFile(s *snapshot) table.Reference {
	return table.Reference{Location: b.snapshotLocation(s.ID), Kind: fileSnapshot, Size: int64(len(s.file)), ByCommit: true}
}

func (b *branch) changelogFile(s *snapshot) table.Reference {
	return table.Reference{Location: b.changelogLocation(s.ID), Kind: fileLongChangelog, Size: int64(len(s.file)), ByCommit: true}
}

func (b *branch) consumerFile(c consumer) table.Reference {
	return table.Reference{Location: b.consumerLocation(c.name()), Kind: fileConsumer, Size: c.file.Size, ByCommit: true}
}

// discards are the files that commit hands over.
func (b *branchExpiry) discards() (files []table.Reference) {
	for _, c := range b.oldConsumers {
		files = append(files, b.consumerFile(c))
	}
	for _, s := range b.oldChangelogs {
		files = append(files, b.changelogFile(s))
	}
	for _, s := range b.expiring {
		files = append(files, b.snapshotFile(s))
	}
	return files
}

// Commit plans again, and goes ahead if the new plan takes all that this one does.
func (e *expiry) Commit(ctx context.Context, discard discardFunc) (expired int, err error) {
	fresh, err := e.table.planExpiry(ctx, e.retention)
	if err != nil {
		return 0, err
	}
	planned := slices.DeleteFunc(slices.Clone(e.branches), (*branchExpiry).isEmpty)
	for n, b := range planned {
		i := slices.IndexFunc(fresh.branches, func(other *branchExpiry) bool { return other.dir == b.dir })
		if i < 0 || len(fresh.branches[i].snapshots) == 0 {
			return 0, errMovedOn(b.dir)
		}
		if planned[n] = b.from(fresh.branches[i].snapshots[0].ID); !fresh.branches[i].covers(planned[n]) {
			return 0, errMovedOn(b.dir)
		}
	}
	for _, b := range planned {
		n, err := b.commit(ctx, discard)
		if expired += n; err != nil {
			return expired, err
		}
	}
	return expired, nil
}

// from leaves out the snapshots before an id, which another expiry has taken.
func (b *branchExpiry) from(id int64) *branchExpiry {
	rest, held, gone := *b, *b.holdings, countBefore(b.expiring, id)
	held.snapshots = b.snapshots[gone:]
	rest.holdings, rest.expiring, rest.copied = &held, b.expiring[gone:], b.copied[countBefore(b.copied, id):]
	return &rest
}

func (b *branchExpiry) covers(earlier *branchExpiry) bool {
	for _, c := range earlier.oldConsumers {
		if !slices.ContainsFunc(b.oldConsumers, func(other consumer) bool { return sameFile(other.file, c.file) }) {
			return false
		}
	}
	// An expiring snapshot is not copied if its changelog would go at once.
	uncopied := func(b *branchExpiry) []*snapshot { return b.expiring[:len(b.expiring)-len(b.copied)] }
	return b.rules == earlier.rules && startsWith(b.expiring, earlier.expiring) &&
		startsWith(b.oldChangelogs, earlier.oldChangelogs) && startsWith(uncopied(b), uncopied(earlier))
}

func startsWith(snapshots, start []*snapshot) bool {
	return len(start) <= len(snapshots) && slices.EqualFunc(snapshots[:len(start)], start, (*snapshot).sameAs)
}

func (b *branchExpiry) commit(ctx context.Context, discard discardFunc) (expired int, err error) {
	for _, c := range b.oldConsumers {
		if err := discard(ctx, b.consumerFile(c)); err != nil {
			return 0, err
		}
	}
	for _, s := range b.oldChangelogs {
		if err := discard(ctx, b.changelogFile(s)); err != nil {
			return 0, err
		}
	}
	if len(b.expiring) > 0 {
		if expired, err = b.discardSnapshots(ctx, discard); err != nil {
			return expired, err
		}
		b.warnOfHint(b.writeHint(ctx, b.snapshotDir(), earliestHint, b.boundary().ID))
	}
	if len(b.oldChangelogs)+len(b.copied) > 0 {
		err = b.refreshChangelogHints(ctx)
	}
	return expired, err
}

func (b *branchExpiry) discardSnapshots(ctx context.Context, discard discardFunc) (int, error) {
	if err := b.advanceLatestHint(ctx); err != nil {
		return 0, err
	}
	for i, s := range b.expiring {
		// A rollback removes the newest first, and together we could leave none.
		if stands, err := b.stillStands(ctx, b.boundary()); err != nil {
			return i, err
		} else if !stands {
			return i, errMovedOn(b.snapshotLocation(b.boundary().ID))
		}
		if i >= len(b.expiring)-len(b.copied) {
			if err := b.store.Write(ctx, b.changelogLocation(s.ID), s.file); err != nil {
				return i, err
			}
		}
		if err := discard(ctx, b.snapshotFile(s)); err != nil {
			return i, err
		}
	}
	return len(b.expiring), nil
}

// advanceLatestHint moves a stale hint out of the expiring range, where Java would
// believe it. A hint that is ahead of that is the writers' to keep.
func (b *branchExpiry) advanceLatestHint(ctx context.Context) error {
	hint, err := b.store.Read(ctx, store.Join(b.snapshotDir(), latestHint), maxHintBytes)
	if err != nil {
		return ignoreNotFound(err)
	}
	if id, ok := parseID(strings.TrimSpace(string(hint))); !ok || id >= b.boundary().ID {
		return nil
	}
	return b.writeHint(ctx, b.snapshotDir(), latestHint, b.snapshots[len(b.snapshots)-1].ID)
}

func (b *branch) writeHint(ctx context.Context, dir, name string, id int64) error {
	return b.store.Write(ctx, store.Join(dir, name), []byte(strconv.FormatInt(id, 10)))
}

func (b *branch) warnOfHint(err error) {
	if err != nil {
		b.log.Warn("the EARLIEST hint is stale, which costs readers a listing", "error", err)
	}
}

func (b *branch) refreshChangelogHints(ctx context.Context) error {
	dir := b.changelogDir()
	ids, err := listIDs(ctx, b.store, dir, changelogPrefix)
	switch {
	case err != nil:
		return err
	case len(ids) == 0:
		return errors.Join(b.store.Delete(ctx, store.Join(dir, latestHint)), b.store.Delete(ctx, store.Join(dir, earliestHint)))
	default:
		return errors.Join(b.writeHint(ctx, dir, latestHint, ids[len(ids)-1]), b.writeHint(ctx, dir, earliestHint, ids[0]))
	}
}
