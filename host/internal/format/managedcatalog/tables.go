package managedcatalog

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"

	"maintd/host/internal/format/paimon/restapi"
	"maintd/host/internal/format/paimon/tableschema"
)

func (c *Catalog) tableNames(request *http.Request) (*page, []string, error) {
	p, err := pageOf(request, "tableNamePattern")
	if err != nil {
		return nil, nil, err
	}
	s, database := c.db.reader(request.Context()), pathName(request, "database")
	if _, err := s.database(database); err != nil {
		return nil, nil, err
	}
	query, args := `SELECT name, name AS value FROM maintd_tables WHERE db = ?`, []any{database}
	if kind := request.URL.Query().Get("tableType"); !isText(kind) {
		return nil, nil, invalid("tableType must be text")
	} else if kind != "" {
		query, args = query+` AND type = ?`, append(args, kind)
	}
	names, err := p.fetch(s, query, args...)
	return p, names, err
}

func (c *Catalog) listTables(request *http.Request) (any, error) {
	p, names, err := c.tableNames(request)
	if err != nil {
		return nil, err
	}
	return p.reply("tables", names), nil
}

// listTableDetails touches no storage, so that one table's trouble does not hide the others.
func (c *Catalog) listTableDetails(request *http.Request) (any, error) {
	p, names, err := c.tableNames(request)
	if err != nil {
		return nil, err
	}
	details := []restapi.Table{}
	for _, name := range names {
		e, err := c.db.reader(request.Context()).entry(address{database: pathName(request, "database"), table: name})
		if _, dropped := errors.AsType[refusal](err); dropped {
			continue
		} else if err != nil {
			return nil, err
		}
		described, err := e.describe()
		if err != nil {
			return nil, err
		}
		details = append(details, described)
	}
	return p.reply("tableDetails", details), nil
}

func (c *Catalog) getTable(request *http.Request) (any, error) {
	e, err := c.load(request.Context(), addressOf(request))
	if err != nil {
		return nil, err
	}
	return e.describe()
}

func (e *entry) describe() (restapi.Table, error) {
	schema, err := e.schema()
	if err != nil {
		return restapi.Table{}, err
	}
	fields, err := json.Marshal(schema.Fields)
	return restapi.Table{
		ID: e.id, Database: e.database, Name: e.object(), Path: e.path, IsExternal: e.external, SchemaID: schema.ID,
		Schema: restapi.Schema{
			Fields: fields, PartitionKeys: schema.PartitionKeys, PrimaryKeys: schema.PrimaryKeys,
			Options: schema.Options, Comment: schema.Comment,
		},
		Audit: audit(e.createdAt, max(e.createdAt, schema.TimeMillis)),
	}, err
}

func (c *Catalog) alterTable(request *http.Request, asked struct{ Changes []tableschema.Change }) (any, error) {
	for _, change := range asked.Changes {
		if err := cmp.Or(change.DataType.CheckComplete(), change.NewDataType.CheckComplete()); err != nil {
			return nil, malformed(err)
		}
	}
	return nil, c.update(request.Context(), addressOf(request), func(s session, e *entry) ([]step, error) {
		schema, err := e.schema()
		if err != nil || len(asked.Changes) == 0 {
			return nil, err
		}
		hasData := e.snapshotFile != ""
		if e.external && e.hasFiles() {
			ids, err := c.listIDs(s.ctx, e.locate(e.dir()+"snapshot"))
			hasData = len(ids) > 0
			if err != nil {
				return nil, err
			}
		}
		if err := schema.Alter(asked.Changes, hasData); err != nil {
			return nil, schemaRefusal(err)
		}
		if e.schemaFile, err = schema.Encode(); err != nil {
			return nil, schemaRefusal(err)
		}
		if !e.hasFiles() {
			return nil, s.saveBranch(e)
		}
		name := e.file("schema", schema.ID)
		if err := c.requireAbsent(s.ctx, e.locate(name)); err != nil {
			return nil, err
		}
		return []step{{Do: doCreate, Name: name, Text: e.schemaFile}}, s.saveBranch(e)
	})
}

func schemaRefusal(err error) error {
	if column, ok := errors.AsType[tableschema.ColumnError](err); ok && column.Exists {
		return alreadyExists("COLUMN", column.Name)
	} else if ok {
		return notFound("COLUMN", column.Name)
	}
	return invalid("%.1000s", err.Error())
}

func (c *Catalog) renameTable(request *http.Request, asked struct{ Source, Destination restapi.Identifier }) (any, error) {
	from, fromErr := newAddress(asked.Source)
	to, toErr := newAddress(asked.Destination)
	if err := errors.Join(fromErr, toErr); err != nil {
		return nil, err
	}
	return nil, c.changeNames(request, func(s session) error {
		e, err := s.lockedEntry(from)
		if err != nil {
			return err
		}
		if err := s.checkNameIsFree(to); err != nil {
			return err
		}
		return s.exec(`UPDATE maintd_tables SET db = ?, name = ? WHERE id = ?`, to.database, to.table, e.id)
	})
}

func (c *Catalog) dropTable(request *http.Request) (any, error) {
	at := addressOf(request)
	if at.branch != "" {
		return nil, invalid("%q is a branch; drop it as one", at)
	}
	var dropped *entry
	err := c.changeNames(request, func(s session) (err error) {
		dropped, err = c.deleteTableRow(s, at)
		return err
	})
	if err == nil {
		c.release(request.Context(), dropped)
	}
	return nil, err
}

// deleteTableRow drops a table and deletes no file, so that its folder can be registered again.
func (c *Catalog) deleteTableRow(s session, at address) (*entry, error) {
	e, err := s.lockedEntry(at)
	if err != nil {
		return nil, err
	}
	if err := c.runSteps(s.ctx, e); err != nil { // or a table on storage that is gone could never be dropped
		c.settings.Log.Warn("the folder of a dropped table lacks its last change", "table", at.String(), "error", err)
	}
	c.settings.Log.Info("dropping a table; its files stay", "table", at.String(), "path", e.path)
	return e, s.exec(`DELETE FROM maintd_tables WHERE id = ?`, e.id)
}
