package managedcatalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"maintd/host/internal/store"
)

const (
	// stepsTimeout bounds how long storage can hold a lock: on SQLite, the only one.
	stepsTimeout = 45 * time.Second
	maxFileBytes = 64 << 20
)

// step is a file operation that a recorded change calls for. A list of them can be run
// again from the start after any failure. Names are within the table's folder.
type step struct {
	Do   string `json:"do"`
	Name string `json:"name"`
	Text string `json:"text,omitempty"`
	ID   int64  `json:"id,omitempty"`
}

const (
	doCreate = "create" // write Text, and never over other content
	doWrite  = "write"  // write Text
	doDelete = "delete"
	doCopy   = "copy"  // copy the files of folder Text that are numbered up to ID into folder Name
	doTrim   = "trim"  // delete the files of folder Name that are numbered above ID, newest first
	doPurge  = "purge" // delete folder Name
	doMark   = "mark"  // claim the table's folder for the catalog
)

func writeHint(name string, id int64) step {
	return step{Do: doWrite, Name: name, Text: strconv.FormatInt(id, 10)}
}

func (s session) setPending(e *entry, steps []step) (err error) {
	var text []byte
	if steps != nil {
		if text, err = json.Marshal(steps); err != nil {
			return err
		}
	}
	return s.exec(`UPDATE maintd_tables SET pending = ? WHERE id = ?`, string(text), e.id)
}

func (c *Catalog) applyPending(ctx context.Context, at address) (e *entry, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*stepsTimeout)
	defer cancel()
	err = c.db.change(ctx, func(s session) (err error) {
		e, err = c.lockAndApplyPending(s, at)
		return err
	})
	return e, err
}

// lockAndApplyPending locks a table and carries out its pending steps. Under the lock, a slow
// process cannot write a file that a later change has already removed.
func (c *Catalog) lockAndApplyPending(s session, at address) (*entry, error) {
	e, err := s.lockedEntry(at)
	if err != nil || e.pending == nil {
		return e, err
	}
	if err := c.runSteps(s.ctx, e); err != nil {
		return nil, err
	}
	e.pending = nil
	return e, s.setPending(e, nil)
}

func (c *Catalog) runSteps(ctx context.Context, e *entry) error {
	// A write that is abandoned may still land, so a client that leaves does not end one.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stepsTimeout)
	defer cancel()
	for _, next := range e.pending {
		if err := c.runStep(ctx, e, next); err != nil {
			return fmt.Errorf("the last change to %q is recorded, but the table is unavailable until its files can be written: %w", e.address, err)
		}
	}
	return nil
}

func (c *Catalog) runStep(ctx context.Context, e *entry, s step) error {
	files, location := c.settings.Store, e.locate(s.Name)
	switch s.Do {
	case doCreate:
		if err := files.WriteIfAbsent(ctx, location, []byte(s.Text)); !errors.Is(err, store.ErrExists) {
			return err
		}
		found, err := files.Read(ctx, location, maxFileBytes)
		if err == nil && string(found) != s.Text {
			err = fmt.Errorf("%s: %w", location, errBypassed)
		}
		return err
	case doWrite:
		return files.Write(ctx, location, []byte(s.Text))
	case doMark:
		return c.writeMark(ctx, e, false)
	case doDelete:
		return files.Delete(ctx, location)
	case doPurge:
		return c.purge(ctx, location)
	case doCopy:
		return c.copyNumbered(ctx, e.locate(s.Text), location, s.ID)
	case doTrim:
		ids, err := c.listIDs(ctx, location)
		for i := len(ids) - 1; err == nil && i >= 0 && ids[i] > s.ID; i-- {
			err = files.Delete(ctx, numberedFile(location, ids[i]))
		}
		return err
	default:
		return fmt.Errorf("the step %q is unknown; upgrade maintd", s.Do)
	}
}

var errBypassed = errors.New("it was written without the catalog; stop that writer, then drop the table, which keeps its files, and register its folder again")

// requireAbsent keeps a change from being recorded whose file another has written.
func (c *Catalog) requireAbsent(ctx context.Context, location string) error {
	_, err := c.settings.Store.Stat(ctx, location)
	if err == nil {
		return invalid("%s: %v", location, errBypassed)
	} else if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return err
}

func (c *Catalog) copyNumbered(ctx context.Context, from, to string, last int64) error {
	ids, err := c.listIDs(ctx, from)
	if err != nil {
		return err
	}
	for _, id := range ids {
		if id > last {
			break
		}
		data, err := c.settings.Store.Read(ctx, numberedFile(from, id), maxFileBytes)
		if err != nil {
			return err
		}
		if err := c.settings.Store.Write(ctx, numberedFile(to, id), data); err != nil {
			return err
		}
	}
	return nil
}

func (c *Catalog) purge(ctx context.Context, dir string) error {
	children, err := c.settings.Store.List(ctx, dir)
	if err != nil {
		return err
	}
	for _, child := range children {
		remove := c.settings.Store.Delete
		if child.IsDir {
			remove = c.purge
		}
		if err := remove(ctx, store.Join(dir, child.Name)); err != nil {
			return err
		}
	}
	if store.IsLocal(dir) { // Java takes even an empty folder for a branch
		if err := os.Remove(store.LocalPath(dir)); !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	return nil
}

func numberedFile(dir string, id int64) string {
	return store.Join(dir, path.Base(dir)+"-"+strconv.FormatInt(id, 10))
}

// listIDs lists the ids in a folder of schemas, snapshots or changelogs, in order.
func (c *Catalog) listIDs(ctx context.Context, dir string) (ids []int64, err error) {
	files, err := c.settings.Store.List(ctx, dir)
	for _, file := range files {
		digits, ok := strings.CutPrefix(file.Name, path.Base(dir)+"-")
		if id, err := strconv.ParseInt(digits, 10, 64); ok && err == nil {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids, err
}

// readNewest reads a branch's last schema or snapshot file, if it has any.
func (c *Catalog) readNewest(ctx context.Context, e *entry, kind string) (string, error) {
	ids, err := c.listIDs(ctx, e.locate(e.dir()+kind))
	if err != nil || len(ids) == 0 {
		return "", err
	}
	return c.read(ctx, e, e.file(kind, ids[len(ids)-1]))
}

func (c *Catalog) read(ctx context.Context, e *entry, name string) (string, error) {
	data, err := c.settings.Store.Read(ctx, e.locate(name), maxFileBytes)
	if err == nil && (!json.Valid(data) || !isText(string(data))) {
		err = invalid("%s is damaged: it is not JSON", e.locate(name))
	}
	return string(data), err
}
