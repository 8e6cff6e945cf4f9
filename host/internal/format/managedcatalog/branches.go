package managedcatalog

import (
	"errors"
	"net/http"
	"strings"
)

func checkBranchName(name string) error {
	if strings.EqualFold(name, "main") || strings.Trim(name, "0123456789") == "" || len("branch-"+name) > maxNameBytes {
		return invalid("%.300q cannot name a branch: it is main, a number, or too long", name)
	}
	return checkName("branch", name)
}

func (c *Catalog) listBranches(request *http.Request) (any, error) {
	e, err := c.load(request.Context(), addressOf(request))
	if err != nil {
		return nil, err
	}
	if err := e.requireSnapshots(); err != nil {
		return nil, err
	}
	names := []string{}
	err = c.db.reader(request.Context()).pairs(func(name, _ string) bool { names = append(names, name); return true },
		`SELECT name, table_id FROM maintd_branches WHERE table_id = ? AND name <> '' ORDER BY name`, e.id)
	return object{"branches": names}, err
}

func (c *Catalog) createBranch(request *http.Request, asked struct{ Branch, FromTag string }) (any, error) {
	if err := checkBranchName(asked.Branch); err != nil {
		return nil, err
	}
	return nil, c.update(request.Context(), addressOf(request), func(s session, source *entry) ([]step, error) {
		b, err := s.entry(source.onBranch(asked.Branch))
		err = errors.Join(err, source.requireSnapshots())
		if err != nil {
			return nil, err
		}
		// A folder without a row is another writer's, or that of a name in another case.
		if found, err := c.listIDs(s.ctx, b.locate(b.dir()+"schema")); err != nil {
			return nil, err
		} else if b.schemaFile != "" || len(found) > 0 {
			return nil, alreadyExists("BRANCH", asked.Branch)
		}
		var steps []step
		b.schemaFile = source.schemaFile
		if asked.FromTag != "" {
			if steps, err = c.startAtTag(s, source, b, asked.FromTag); err != nil {
				return nil, err
			}
		}
		schema, err := b.schema()
		if err != nil {
			return nil, err
		}
		return append([]step{{Do: doCopy, Name: b.dir() + "schema", Text: source.dir() + "schema", ID: schema.ID}},
			steps...), s.saveBranch(b)
	})
}

func (c *Catalog) startAtTag(s session, source, b *entry, name string) ([]step, error) {
	t, err := c.readTag(s.ctx, source, name)
	if err != nil {
		return nil, err
	}
	if b.snapshotFile, err = c.snapshotFile(s.ctx, source, t.ID, map[string]tag{name: t}); err != nil {
		return nil, err
	}
	b.schemaFile, err = c.read(s.ctx, source, source.file("schema", t.SchemaID))
	return []step{
		{Do: doWrite, Name: b.tagFile(name), Text: t.file},
		{Do: doWrite, Name: b.file("snapshot", t.ID), Text: b.snapshotFile},
		writeHint(b.dir()+"snapshot/LATEST", t.ID),
	}, err
}

// namedBranch is the branch in a request's path.
func namedBranch(s session, request *http.Request, e *entry) (*entry, error) {
	name := pathName(request, "branch")
	b, err := s.entry(e.onBranch(name))
	err = errors.Join(err, e.requireSnapshots())
	if err == nil && (name == "" || b.schemaFile == "") {
		err = notFound("BRANCH", name)
	}
	return b, err
}

// dropBranch deletes the branch's own folder. Data files are the table's, and stay.
func (c *Catalog) dropBranch(request *http.Request) (any, error) {
	return nil, c.update(request.Context(), addressOf(request).onBranch(""), func(s session, e *entry) ([]step, error) {
		b, err := namedBranch(s, request, e)
		if err != nil {
			return nil, err
		}
		schema, err := e.schema()
		if err != nil {
			return nil, err
		}
		for _, key := range []string{"scan.fallback-branch", "scan.primary-branch"} {
			if schema.Options[key] == b.branch {
				return nil, invalid("the table reads branch %q through %s; reset that option first", b.branch, key)
			}
		}
		return []step{{Do: doPurge, Name: b.dir()}}, s.exec(`DELETE FROM maintd_branches WHERE table_id = ? AND name = ?`, e.id, b.branch)
	})
}

// fastForward replaces the history from a branch's first snapshot on with the branch's.
func (c *Catalog) fastForward(request *http.Request) (any, error) {
	at := addressOf(request)
	err := c.update(request.Context(), at, func(s session, e *entry) ([]step, error) {
		b, err := namedBranch(s, request, e)
		if err != nil {
			return nil, err
		}
		steps, err := c.forwardSteps(s, e, b)
		if err != nil {
			return nil, err
		}
		e.schemaFile, e.snapshotFile, e.lastCreated = b.schemaFile, b.snapshotFile, b.lastCreated
		return steps, s.saveBranch(e)
	})
	if err == nil {
		c.notifyCommit(at)
	}
	return nil, err
}

func (c *Catalog) forwardSteps(s session, e, b *entry) ([]step, error) {
	ids, listErr := c.listIDs(s.ctx, b.locate(b.dir()+"snapshot"))
	ownTags, ownErr := c.readTags(s.ctx, e)
	newTags, newErr := c.readTags(s.ctx, b)
	schema, schemaErr := b.schema()
	oldHead, oldErr := parseSnapshot(e.snapshotFile)
	head, headErr := parseSnapshot(b.snapshotFile)
	if err := errors.Join(listErr, ownErr, newErr, schemaErr, oldErr, headErr); err != nil {
		return nil, err
	}
	if len(ids) == 0 || head.ID == 0 || b.branch == e.branch {
		return nil, invalid("cannot fast-forward to branch %q: it has no snapshot, or is the one to be moved", b.branch)
	}
	kept := ids[0] - 1
	if oldHead.ID < kept { // ids must have no gap
		kept = 0
	}
	// Files are replaced before any is deleted, so the folder never looks like an empty table.
	steps := append(e.deleteTagsAfter(ids[0]-1, ownTags),
		step{Do: doCopy, Name: e.dir() + "schema", Text: b.dir() + "schema", ID: schema.ID},
		step{Do: doCopy, Name: e.dir() + "snapshot", Text: b.dir() + "snapshot", ID: head.ID},
		writeHint(e.dir()+"snapshot/LATEST", head.ID),
		step{Do: doTrim, Name: e.dir() + "snapshot", ID: head.ID},
		step{Do: doTrim, Name: e.dir() + "schema", ID: schema.ID},
		step{Do: doDelete, Name: e.dir() + "snapshot/EARLIEST"},
	)
	own, err := c.listIDs(s.ctx, e.locate(e.dir()+"snapshot"))
	for _, id := range own {
		if id > kept && id < ids[0] {
			steps = append(steps, step{Do: doDelete, Name: e.file("snapshot", id)})
		}
	}
	for name, t := range newTags {
		steps = append(steps, step{Do: doWrite, Name: e.tagFile(name), Text: t.file})
	}
	return steps, err
}
