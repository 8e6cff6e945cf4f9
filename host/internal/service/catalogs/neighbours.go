package catalogs

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/base/stall"
	"maintd/host/internal/format/client/httpapi"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// Only the catalogs can tell that a table has a second name or a copy, so a clean-up looks
// at all their tables. The daemon must not do so for each of thousands.
const (
	// A listing serves one more clean-up for every so many tables in it, for so long at most.
	tablesPerReuse  = 100
	listingLifetime = 10 * time.Minute
	// A name that is new is always looked at. What a known one stands for is trusted this long.
	footprintLifetime = time.Hour
	parallelLoads     = 8
)

// footprintCache has the footprints of one catalog's tables.
type footprintCache struct {
	turn       chan struct{} // a lock for which a cancelled job need not wait
	listed     time.Time
	reuses     int
	names      []table.Identifier
	footprints map[table.Identifier]seenFootprint
}

type seenFootprint struct {
	table.Footprint
	at time.Time
}

// neighbours is a table.Neighbours.
type neighbours struct {
	set     *Set
	format  string
	catalog string // empty for a table in none
	id      table.Identifier
}

func (n neighbours) InCatalog() bool { return n.catalog != "" }

func (n neighbours) Find(ctx context.Context, wanted func(table.Footprint) bool) (found []table.Neighbour, _ error) {
	for _, name := range n.set.Names() {
		if n.set.configured[name].Format != n.format {
			continue
		}
		ids, err := n.matching(ctx, name, wanted)
		if err != nil {
			return nil, fmt.Errorf("cannot tell whether a table of catalog %s shares this table's files; "+
				"try again, or take that catalog out of the configuration: %w", name, err)
		}
		for _, id := range ids {
			other, err := n.set.Load(ctx, name, id)
			if err != nil {
				return nil, fmt.Errorf("%s may share this table's files, and cannot be opened: %w", other.Name, err)
			}
			if t, ok := other.Table.(table.Table); ok {
				found = append(found, table.Neighbour{Name: other.Name, Cleanable: t})
			}
		}
	}
	return found, nil
}

func (n neighbours) matching(ctx context.Context, name string, wanted func(table.Footprint) bool) ([]table.Identifier, error) {
	c := &n.set.slots[name].footprints
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if err := n.set.listNames(ctx, name, c); err != nil {
		return nil, err
	}
	others := slices.DeleteFunc(slices.Clone(c.names), func(id table.Identifier) bool { return name == n.catalog && id == n.id })
	if err := n.set.readFootprints(ctx, name, c, others); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(others, func(id table.Identifier) bool {
		seen, ok := c.footprints[id]
		return !ok || seen.Home == "" || !wanted(seen.Footprint)
	}), nil
}

// listNames takes what the account may not list for a catalog that maintd does not know.
func (s *Set) listNames(ctx context.Context, name string, c *footprintCache) error {
	if c.reuses > 0 && time.Since(c.listed) < listingLifetime {
		c.reuses--
		return nil
	}
	listing, err := s.List(ctx, name, table.AllNamespaces, nil)
	isDenied := errors.Is(err, store.ErrDenied) || httpapi.HasStatus(err, http.StatusForbidden)
	if err != nil && !isDenied && !errors.Is(err, store.ErrNoWarehouse) {
		return err
	}
	c.names, c.listed, c.reuses = listing.Tables, time.Now(), len(listing.Tables)/tablesPerReuse
	known := c.footprints
	c.footprints = make(map[table.Identifier]seenFootprint, len(c.names))
	for _, id := range c.names {
		if seen, ok := known[id]; ok {
			c.footprints[id] = seen
		}
	}
	return nil
}

// readFootprints passes over a table that is broken or closed to the account. It would
// otherwise stop every clean-up for good.
func (s *Set) readFootprints(ctx context.Context, name string, c *footprintCache, ids []table.Identifier) error {
	stale := slices.DeleteFunc(slices.Clone(ids), func(id table.Identifier) bool { return time.Since(c.footprints[id].at) < footprintLifetime })
	var mu sync.Mutex
	return parallel.Each(ctx, parallelLoads, stale, func(ctx context.Context, id table.Identifier) error {
		footprint, err := s.footprint(ctx, name, id)
		if stall.IsOutage(err) || httpapi.HasStatus(err, http.StatusUnauthorized) || ctx.Err() != nil {
			return errors.Join(err, context.Cause(ctx))
		}
		if err != nil {
			s.log.Info("a table cannot be opened, so it counts as sharing only what it shared before", "table", name+"."+id.String(), "error", err)
			return nil
		}
		mu.Lock()
		defer mu.Unlock()
		c.footprints[id] = seenFootprint{footprint, time.Now()}
		return nil
	})
}

// footprint is empty for a format table.
func (s *Set) footprint(ctx context.Context, name string, id table.Identifier) (table.Footprint, error) {
	loaded, err := s.Load(ctx, name, id)
	if err != nil {
		return table.Footprint{}, err
	}
	if t, ok := loaded.Table.(table.Table); ok {
		return t.Footprint(ctx)
	}
	return table.Footprint{}, nil
}
