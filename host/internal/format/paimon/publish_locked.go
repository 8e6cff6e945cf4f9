package paimon

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/text"
	"maintd/host/internal/format/client/tablelock"
	"maintd/host/internal/format/paimon/commit"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

const defaultLockTimeout = 8 * time.Minute

// lockOptions are what a catalog's properties say about its writers' lock.
type lockOptions struct {
	timeout time.Duration
	// whyUnlocked is set if there is no lock to share with them.
	whyUnlocked string
}

// readLockOptions reads Java's options, given the lock.type that is the catalog's own.
func readLockOptions(properties map[string]string, ownType string) (lockOptions, error) {
	options := lockOptions{timeout: defaultLockTimeout}
	if value, ok := properties["lock-acquire-timeout"]; ok {
		var err error
		if options.timeout, err = text.ParseDuration(value); err != nil {
			return options, fault.Usagef("lock-acquire-timeout: %w", err)
		}
	}
	if lockType, ok := properties["lock.type"]; ok && lockType != ownType {
		options.whyUnlocked = fmt.Sprintf("maintd cannot take a lock of lock.type %q in this catalog", lockType)
	}
	switch enabled := properties["lock.enabled"]; strings.ToLower(enabled) {
	case "", "true":
	case "false":
		options.whyUnlocked = "the catalog's properties say lock.enabled = false"
	default:
		return options, fault.Usagef("lock.enabled is %q; give true or false", enabled)
	}
	return options, nil
}

// lockFunc takes the locks of some objects of a table's database, all at once.
type lockFunc func(ctx context.Context, objects ...string) (tablelock.Held, error)

// openTable opens a table of a catalog that can have a lock.
func (o lockOptions) openTable(ctx context.Context, settings catalogSettings, id table.Identifier, location string, locked lockedPublisher) (table.Table, error) {
	if found, err := meta.HasSchema(ctx, settings.Store, location); err != nil {
		return nil, err
	} else if !found {
		return nil, fault.Usagef("catalog %q has the table %q, but there is no Paimon table at %s; check the catalog's warehouse", settings.Name, id.String(), location)
	}
	if o.whyUnlocked != "" {
		return newTable(settings, location, commit.FilePublisher{
			AllowUnlocked: settings.AllowUnlockedCommits, WhyUnlocked: o.whyUnlocked,
		}), nil
	}
	locked.table = id.Table
	return newTable(settings, location, locked), nil
}

// lockedPublisher creates the snapshot's file under the lock in which Java's
// writers check for it and rename. On local disk they lock only if told to, so
// the fence stays.
type lockedPublisher struct {
	commit.FilePublisher
	table string
	lock  lockFunc
	// refuseSecondName is nil in a catalog that can give a folder only one name.
	refuseSecondName func(ctx context.Context, location string) error
}

func (p lockedPublisher) CheckSafe(ctx context.Context, b *meta.Branch) error {
	if store.IsLocal(b.Dir) || p.refuseSecondName == nil {
		return nil
	}
	return p.refuseSecondName(ctx, b.Location())
}

// objects names a branch's locks. Java locks the name that the table was opened
// by: t$branch_b, or plain t if the option "branch" chose the branch.
func (p lockedPublisher) objects(b *meta.Branch) []string {
	if b.Dir == b.Location() {
		return []string{p.table}
	}
	return []string{p.table, p.table + "$branch_" + strings.TrimPrefix(path.Base(b.Dir), "branch-")}
}

func (p lockedPublisher) Publish(ctx context.Context, b *meta.Branch, proposed meta.Proposal) (meta.Outcome, error) {
	lock, err := p.lock(ctx, p.objects(b)...)
	if err != nil {
		return meta.Rejected, err
	}
	defer tablelock.Release(ctx, b.Log, lock)
	result, err := p.FilePublisher.Publish(ctx, b, proposed)
	if result != meta.Published || store.IsLocal(b.Dir) {
		return result, err
	}
	// A lock outlives publishTimeout, so only a stall of this process or someone's hand loses it.
	if err := lock.Check(ctx); errors.Is(err, tablelock.ErrLost) {
		return meta.Uncertain, fmt.Errorf("%s was written, but a writer may replace it: %w", b.SnapshotLocation(proposed.Next.ID), err)
	}
	return meta.Published, nil
}

func notInCatalog(settings catalogSettings, id table.Identifier) error {
	return fault.Usagef("catalog %q has no table %q; `maintd tables` lists those it has", settings.Name, id.String())
}
