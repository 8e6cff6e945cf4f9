package managedcatalog

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"maintd/host/internal/format/paimon/restapi"
	"maintd/host/internal/store"
)

// tag is a tag's file, and the snapshot that it holds.
type tag struct {
	snapshot
	file, snapshotFile string
}

func (a address) tagFile(name string) string { return a.dir() + "tag/tag-" + name }

func (c *Catalog) readTag(ctx context.Context, e *entry, name string) (t tag, err error) {
	if strings.ContainsAny(name, `/\`) || !isText(name) || len(name) > maxNameBytes {
		return t, invalid("%.300q cannot name a tag", name)
	}
	if t.file, err = c.read(ctx, e, e.tagFile(name)); errors.Is(err, store.ErrNotFound) {
		return t, notFound("TAG", name)
	} else if err != nil {
		return t, err
	}
	if t.snapshot, err = parseSnapshot(t.file); err != nil {
		return t, invalid("%s is damaged: %v", e.locate(e.tagFile(name)), err)
	}
	t.snapshotFile, err = editSnapshot(t.file, func(keys map[string]json.RawMessage) {
		delete(keys, "tagCreateTime")
		delete(keys, "tagTimeRetained")
	})
	return t, err
}

func (c *Catalog) readTags(ctx context.Context, e *entry) (map[string]tag, error) {
	files, err := c.settings.Store.List(ctx, e.locate(e.dir()+"tag"))
	if err != nil {
		return nil, err
	}
	tags := map[string]tag{}
	for _, file := range files {
		if name, ok := strings.CutPrefix(file.Name, "tag-"); ok && !file.IsDir {
			if tags[name], err = c.readTag(ctx, e, name); err != nil {
				return nil, err
			}
		}
	}
	return tags, nil
}

// snapshotFile prefers a snapshot's own file to a tag's copy, which lacks the totals.
func (c *Catalog) snapshotFile(ctx context.Context, e *entry, id int64, tags map[string]tag) (string, error) {
	file, err := c.read(ctx, e, e.file("snapshot", id))
	if !errors.Is(err, store.ErrNotFound) {
		return file, err
	}
	for _, t := range tags {
		if t.ID == id {
			return t.snapshotFile, nil
		}
	}
	return "", notFound(restapi.ResourceSnapshot, strconv.FormatInt(id, 10))
}

type rollbackRequest = struct {
	Instant struct {
		Type, TagName string
		SnapshotID    int64
	}
	FromSnapshot *int64
}

func (c *Catalog) rollback(request *http.Request, asked rollbackRequest) (any, error) {
	if kind := asked.Instant.Type; kind != "snapshot" && kind != "tag" {
		return nil, invalid("the instant's type must be snapshot or tag")
	}
	at := addressOf(request)
	err := c.update(request.Context(), at, func(s session, e *entry) ([]step, error) {
		head, err := parseSnapshot(e.snapshotFile)
		err = errors.Join(err, e.requireSnapshots())
		if err != nil {
			return nil, err
		}
		if asked.FromSnapshot != nil && *asked.FromSnapshot != head.ID {
			return nil, refuse(http.StatusConflict, "the latest snapshot is %d, not %d", head.ID, *asked.FromSnapshot)
		}
		tags, err := c.readTags(s.ctx, e)
		if err != nil {
			return nil, err
		}
		id := asked.Instant.SnapshotID
		if asked.Instant.Type == "tag" {
			t, ok := tags[asked.Instant.TagName]
			id = t.ID
			if !ok {
				return nil, notFound("TAG", asked.Instant.TagName)
			}
		}
		if id > head.ID {
			return nil, notFound(restapi.ResourceSnapshot, strconv.FormatInt(id, 10))
		}
		return c.rollBackTo(s, e, id, tags)
	})
	if err == nil {
		c.notifyCommit(at)
	}
	return nil, err
}

// rollBackTo makes an earlier snapshot the head. As in Java, later snapshots, changelogs
// and tags go, and their data files are left to orphan removal.
func (c *Catalog) rollBackTo(s session, e *entry, id int64, tags map[string]tag) (steps []step, err error) {
	if e.snapshotFile, err = c.snapshotFile(s.ctx, e, id, tags); err != nil {
		return nil, err
	}
	if target, err := parseSnapshot(e.snapshotFile); err != nil || target.ID != id {
		return nil, invalid("%s is damaged", e.locate(e.file("snapshot", id)))
	}
	snapshots, err := c.listIDs(s.ctx, e.locate(e.dir()+"snapshot"))
	if err != nil {
		return nil, err
	}
	changelogs, err := c.listIDs(s.ctx, e.locate(e.dir()+"changelog"))
	if err != nil {
		return nil, err
	}
	steps = []step{
		{Do: doWrite, Name: e.file("snapshot", id), Text: e.snapshotFile},
		writeHint(e.dir()+"snapshot/LATEST", id),
		{Do: doTrim, Name: e.dir() + "snapshot", ID: id},
	}
	if !slices.Contains(snapshots, id) {
		steps = append(steps, writeHint(e.dir()+"snapshot/EARLIEST", id))
	}
	if len(changelogs) > 0 && slices.Max(changelogs) > id {
		steps = append(steps, step{Do: doDelete, Name: e.dir() + "changelog/LATEST"}, step{Do: doTrim, Name: e.dir() + "changelog", ID: id})
	}
	e.lastCreated = unknown
	return append(steps, e.deleteTagsAfter(id, tags)...), s.saveBranch(e)
}

func (a address) deleteTagsAfter(id int64, tags map[string]tag) (steps []step) {
	for _, name := range slices.Sorted(maps.Keys(tags)) {
		if tags[name].ID > id {
			steps = append(steps, step{Do: doDelete, Name: a.tagFile(name)})
		}
	}
	return steps
}
