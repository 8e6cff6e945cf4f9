package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"

	"maintd/host/internal/format/client/httpapi"
	"maintd/host/internal/format/iceberg/commit"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/store"
)

var errNoTable = errors.New("there is no such table")

// loadedTable is the protocol's LoadTableResult.
type loadedTable struct {
	File        string            `json:"metadata-location"`
	Metadata    json.RawMessage   `json:"metadata"`
	Config      map[string]string `json:"config"`
	Credentials []struct {
		Prefix string            `json:"prefix"`
		Config map[string]string `json:"config"`
	} `json:"storage-credentials"`
}

func (t *loadedTable) location() (string, error) {
	var metadata struct{ Location string }
	if err := json.Unmarshal(t.Metadata, &metadata); err != nil || metadata.Location == "" {
		return "", errors.New("the catalog sent a table without metadata; check that it is an Iceberg catalog")
	}
	return metadata.Location, nil
}

// loadMode says whether to ask for storage credentials too.
type loadMode bool

const (
	loadMetadata loadMode = false
	loadAccess   loadMode = true
)

// load never asks for only the snapshots that refs name: Java's server then fails
// on a table whose statistics belong to another.
func (c *restCatalog) load(ctx context.Context, name restName, mode loadMode) (*loadedTable, error) {
	request := httpapi.Request{Path: c.tablePath(name), Query: url.Values{"snapshots": {"all"}}, Limit: meta.MaxBytes}
	if mode == loadAccess {
		request.Header = map[string]string{"X-Iceberg-Access-Delegation": "vended-credentials"}
	}
	loaded := &loadedTable{}
	err := c.client.Do(ctx, request, loaded)
	// The other 404 is a table whose metadata file is missing.
	if status, kind := httpapi.Refusal(err); status == http.StatusNotFound && kind != "NotFoundException" {
		return nil, errNoTable
	}
	return loaded, err
}

type restPointer struct {
	serverPointer
	catalog *restCatalog
	name    restName
	store   store.Store
	// committer has the token that came with the table when it was last loaded.
	committer atomic.Pointer[httpapi.Client]
	// takesNoList is set once the server may have failed on a list of snapshots to remove.
	takesNoList atomic.Bool
}

func (c *restCatalog) open(ctx context.Context, name restName) (Pointer, error) {
	loaded, err := c.load(ctx, name, loadAccess)
	if err != nil {
		return nil, err
	}
	p := &restPointer{catalog: c, name: name}
	p.committer.Store(c.client)
	if p.location, err = loaded.location(); err != nil {
		return nil, err
	}
	p.store, err = c.storeFor(name, loaded)
	return p, err
}

func (p *restPointer) Store() store.Store { return p.store }

func (p *restPointer) Load(ctx context.Context) (*meta.Table, error) {
	loaded, err := p.catalog.load(ctx, p.name, loadMetadata)
	if errors.Is(err, errNoTable) {
		return nil, noSuchTable(p.catalog.settings, p.name.identifier())
	} else if err != nil {
		return nil, err
	}
	p.committer.Store(withToken(*p.catalog.client, loaded.Config["token"]))
	return meta.Parse(loaded.File, loaded.Metadata)
}

// Commit removes snapshots with one update. Servers built on older Java libraries take only one id
// in each, and no server announces which kind it is. Those fail as they parse the request, some
// with 400 and some with 500.
func (p *restPointer) Commit(ctx context.Context, base *meta.Table, change meta.Change) error {
	removal := change.RemoveSnapshots
	if removal == nil || len(removal.Snapshots) < 2 {
		return p.send(ctx, base, change)
	}
	if !p.takesNoList.Load() {
		err := p.send(ctx, base, change)
		switch status, _ := httpapi.Refusal(err); status {
		case http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusInternalServerError, http.StatusNotImplemented:
			p.takesNoList.Store(true)
		default:
			return err
		}
		// The next attempt first looks at what has become of the table.
		if errors.Is(err, commit.ErrUncertain) || errors.Is(err, commit.ErrStale) {
			return err
		}
	}
	oneByOne := *removal
	oneByOne.OneByOne = true
	change.RemoveSnapshots = &oneByOne
	return p.send(ctx, base, change)
}

func (p *restPointer) send(ctx context.Context, base *meta.Table, change meta.Change) error {
	updates, err := base.Updates(change)
	if err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx) // the outcome is worth waiting for
	body := struct {
		Identifier restName `json:"identifier"`
		meta.Updates
	}{p.name, updates}
	var reply loadedTable
	err = p.committer.Load().Do(ctx, httpapi.Request{Path: p.catalog.tablePath(p.name), Body: body, Limit: meta.MaxBytes}, &reply)
	switch status, _ := httpapi.Refusal(err); {
	case err == nil && reply.File == "" && reply.Metadata == nil:
		return uncertain(errors.New("the catalog's reply to the commit has no metadata"))
	case httpapi.MayHaveActed(err):
		return uncertain(err)
	case status/100 == 4:
		return p.explain(ctx, base, change, err)
	default:
		return err
	}
}

// explain looks at the table after a refusal. If a gateway repeats a request, the repetition conflicts
// with the commit itself. Taking that for a lost race would delete files that the table has.
func (p *restPointer) explain(ctx context.Context, base *meta.Table, change meta.Change, refusal error) error {
	conflict, invalid := httpapi.HasStatus(refusal, http.StatusConflict), httpapi.HasStatus(refusal, http.StatusBadRequest)
	current, err := p.Load(ctx)
	switch {
	case err != nil && (conflict || invalid):
		return uncertain(errors.Join(refusal, err))
	case err != nil:
		return refusal
	case hasLanded(current, change):
		return nil
	case mayHideCommit(current, change):
		return uncertain(errors.Join(refusal, errHistoryTooShort))
	// Older servers answer 400 when another branch has taken the sequence number.
	case conflict || invalid && (current.File != base.File || current.LastUpdatedMs != base.LastUpdatedMs):
		return fmt.Errorf("%w: %w", commit.ErrStale, refusal)
	default:
		return refusal
	}
}

// hasLanded tells this attempt from an earlier one with the same snapshot id. Statistics
// are pinned to no head, so a repetition of them is never refused.
func hasLanded(current *meta.Table, change meta.Change) bool {
	if change.Snapshot == nil {
		return false
	}
	found := current.Snapshot(change.Snapshot.ID)
	return found != nil && found.ManifestList == change.Snapshot.ManifestList
}
