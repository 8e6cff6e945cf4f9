package managedcatalog

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/google/uuid"

	"maintd/host/internal/format/paimon/restapi"
	"maintd/host/internal/format/paimon/tableschema"
)

// folderMark makes a new format table's folder exist, on an object store too. Readers skip it.
const folderMark = ".created"

func newAddress(id restapi.Identifier) (address, error) {
	return address{database: id.Database, table: id.Object}, errors.Join(checkName("database", id.Database), checkName("table", id.Object))
}

func newEntry(request *http.Request, id restapi.Identifier) (*entry, error) {
	if database := pathName(request, "database"); id.Database != database {
		return nil, invalid("the identifier's database is not %q, which the request went to", database)
	}
	at, err := newAddress(id)
	return &entry{address: at, id: uuid.NewString(), createdAt: time.Now().UnixMilli(), lastCreated: unknown}, err
}

func (s session) checkNameIsFree(at address) error {
	if _, err := s.database(at.database); err != nil {
		return err
	}
	_, found, err := s.text(`SELECT id FROM maintd_tables WHERE db = ? AND name = ?`, at.database, at.table)
	if found {
		return alreadyExists("TABLE", at.String())
	}
	return err
}

type createTableRequest = struct {
	Identifier restapi.Identifier
	Schema     tableschema.File
}

func (c *Catalog) createTable(request *http.Request, asked createTableRequest) (any, error) {
	if err := tableschema.CheckComplete(asked.Schema.Fields); err != nil {
		return nil, malformed(err)
	}
	e, err := newEntry(request, asked.Identifier)
	if err != nil {
		return nil, err
	}
	e.path, e.external = asked.Schema.Options["path"]
	if !e.external {
		e.path = c.newFolder(e)
	} else if err := checkLocation(e.path); err != nil {
		return nil, err
	}
	e.path, e.kind = strings.TrimRight(e.path, "/"), asked.Schema.Kind()
	return nil, c.insert(request, e, func(s session) ([]step, error) { return c.defineSchema(s, e, &asked.Schema) })
}

// defineSchema gives a new table its first schema, or, for an external table, the schema that its
// folder has.
func (c *Catalog) defineSchema(s session, e *entry, asked *tableschema.File) (steps []step, err error) {
	if e.external && e.hasFiles() {
		if e.schemaFile, err = c.readNewest(s.ctx, e, "schema"); err != nil {
			return nil, err
		}
	}
	if e.schemaFile != "" {
		found, err := e.schema()
		if err == nil {
			err = found.CheckMatches(asked)
		}
		if err != nil {
			return nil, invalid("there is another table at %s: %v", e.path, err)
		}
		return nil, s.saveBranch(e)
	}
	if err := asked.MakeFirst(); err != nil {
		return nil, schemaRefusal(err)
	}
	if e.schemaFile, err = asked.Encode(); err != nil {
		return nil, schemaRefusal(err)
	}
	if e.hasFiles() {
		steps = []step{{Do: doCreate, Name: e.file("schema", 0), Text: e.schemaFile}}
	} else if !e.external {
		steps = []step{{Do: doWrite, Name: folderMark}}
	}
	return steps, s.saveBranch(e)
}

// insert adds a table, and calls fill to save its branches.
func (c *Catalog) insert(request *http.Request, e *entry, fill func(session) ([]step, error)) error {
	err := c.changeNames(request, func(s session) error {
		if err := s.checkNameIsFree(e.address); err != nil {
			return err
		}
		if err := c.checkFolderIsFree(s, e.path); err != nil {
			return err
		}
		if !isText(e.kind) {
			return invalid("the option type must be text")
		}
		if err := s.exec(`INSERT INTO maintd_tables VALUES (?, ?, ?, ?, ?, ?, ?, ?, '')`,
			e.id, e.database, e.table, e.path, folderKey(e.path), e.kind, e.external, e.createdAt); err != nil {
			return err
		}
		steps, err := fill(s)
		if err != nil {
			return err
		}
		if e.isMarked() {
			steps = append([]step{{Do: doMark}}, steps...)
		}
		return s.setPending(e, steps)
	})
	if err == nil {
		_, err = c.applyPending(context.WithoutCancel(request.Context()), e.address)
	}
	return err
}

type registerTableRequest = struct {
	Identifier restapi.Identifier
	Path       string
}

// registerTable adopts a data table's folder with its branches. From then on its commits must come here.
func (c *Catalog) registerTable(request *http.Request, asked registerTableRequest) (any, error) {
	e, err := newEntry(request, asked.Identifier)
	err = errors.Join(err, checkLocation(asked.Path))
	if err != nil {
		return nil, err
	}
	e.path = strings.TrimRight(asked.Path, "/")
	if err := c.refuseClaimed(request.Context(), e.path); err != nil {
		return nil, err
	}
	branches, err := c.readBranches(request.Context(), e)
	if err != nil {
		return nil, err
	}
	return nil, c.insert(request, e, func(s session) ([]step, error) {
		for _, b := range branches {
			if err := s.saveBranch(b); err != nil {
				return nil, err
			}
		}
		return nil, nil
	})
}

func (c *Catalog) readBranches(ctx context.Context, main *entry) ([]*entry, error) {
	if err := c.readBranch(ctx, main); err != nil {
		return nil, err
	} else if main.schemaFile == "" {
		return nil, invalid("there is no Paimon table at %s: it has no schema/schema-N file", main.path)
	}
	folders, err := c.settings.Store.List(ctx, main.locate("branch"))
	if err != nil {
		return nil, err
	}
	branches := []*entry{main}
	for _, folder := range folders {
		if name, ok := strings.CutPrefix(folder.Name, "branch-"); ok && folder.IsDir && name != "" {
			b := *main
			b.branch = name
			if err := c.readBranch(ctx, &b); err != nil {
				return nil, err
			} else if b.schemaFile != "" {
				branches = append(branches, &b)
			}
		}
	}
	return branches, nil
}

func (c *Catalog) readBranch(ctx context.Context, e *entry) (err error) {
	// The snapshot comes first, so that the schema is at least as new.
	if e.snapshotFile, err = c.readNewest(ctx, e, "snapshot"); err != nil {
		return err
	}
	if e.schemaFile, err = c.readNewest(ctx, e, "schema"); err != nil || e.schemaFile == "" {
		return err
	}
	schema, err := e.schema()
	_, snapshotErr := parseSnapshot(e.snapshotFile)
	err = errors.Join(err, snapshotErr)
	if err != nil {
		return invalid("the table at %s cannot be read: %v", e.locate(e.dir()), err)
	}
	e.kind = schema.Kind()
	return nil
}
