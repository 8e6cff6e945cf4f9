package managedcatalog

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"

	"maintd/host/internal/format/paimon/restapi"
	"maintd/host/internal/format/paimon/tableschema"
)

func (r *Registry) tableNames(request *http.Request) (*page, []string, error) {
	p, err := pageOf(request, "tableNamePattern")
	if err != nil {
		return nil, nil, err
	}
	s, database := r.db.reader(request.Context()), pathName(request, "database")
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

func (r *Registry) listTables(request *http.Request) (any, error) {
	p, names, err := r.tableNames(request)
	if err != nil {
		return nil, err
	}
	return p.reply("tables", names), nil
}

// listTableDetails touches no storage, so that one table's trouble does not hide the others.
func (r *Registry) listTableDetails(request *http.Request) (any, error) {
	p, names, err := r.tableNames(request)
	if err != nil {
		return nil, err
	}
	details := []restapi.Table{}
	for _, name := range names {
		e, err := r.db.reader(request.Context()).entry(address{database: pathName(request, "database"), table: name})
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

func (r *Registry) getTable(request *http.Request) (any, error) {
	e, err := r.load(request.Context(), addressOf(request))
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

func (r *Registry) alterTable(request *http.Request) (any, error) {
	var asked struct{ Changes []tableschema.Change }
	if err := decode(request, &asked); err != nil {
		return nil, err
	}
	for _, change := range asked.Changes {
		if err := cmp.Or(change.DataType.CheckComplete(), change.NewDataType.CheckComplete()); err != nil {
			return nil, malformed(err)
		}
	}
	return nil, r.update(request.Context(), addressOf(request), func(s session, e *entry) ([]step, error) {
		schema, err := e.schema()
		if err != nil || len(asked.Changes) == 0 {
			return nil, err
		}
		hasData := e.snapshotFile != ""
		if e.external && e.hasFiles() {
			ids, err := r.numbered(s.ctx, e.locate(e.dir()+"snapshot"))
			if hasData = len(ids) > 0; err != nil {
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
		if err := r.requireAbsent(s.ctx, e.locate(name)); err != nil {
			return nil, err
		}
		return []step{{Do: doCreate, Name: name, Text: e.schemaFile}}, s.saveBranch(e)
	})
}

func schemaRefusal(err error) error {
	if column, ok := errors.AsType[tableschema.ColumnError](err); ok && column.Exists {
		return taken("COLUMN", column.Name)
	} else if ok {
		return missing("COLUMN", column.Name)
	}
	return invalid("%.1000s", err.Error())
}

func (r *Registry) renameTable(request *http.Request) (any, error) {
	var asked struct{ Source, Destination restapi.Identifier }
	if err := decode(request, &asked); err != nil {
		return nil, err
	}
	from, fromErr := newAddress(asked.Source)
	to, toErr := newAddress(asked.Destination)
	if err := errors.Join(fromErr, toErr); err != nil {
		return nil, err
	}
	return nil, r.changeNames(request, func(s session) error {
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

func (r *Registry) dropTable(request *http.Request) (any, error) {
	at := addressOf(request)
	if at.branch != "" {
		return nil, invalid("%q is a branch; drop it as one", at)
	}
	var dropped *entry
	err := r.changeNames(request, func(s session) (err error) {
		dropped, err = r.forget(s, at)
		return err
	})
	if err == nil {
		r.release(request.Context(), dropped)
	}
	return nil, err
}

// forget drops a table and deletes no file, so that its folder can be registered again.
func (r *Registry) forget(s session, at address) (*entry, error) {
	e, err := s.lockedEntry(at)
	if err != nil {
		return nil, err
	}
	if err := r.carryOut(s.ctx, e); err != nil { // or a table on storage that is gone could never be dropped
		r.settings.Log.Warn("the folder of a dropped table lacks its last change", "table", at.String(), "error", err)
	}
	r.settings.Log.Info("dropping a table; its files stay", "table", at.String(), "path", e.path)
	return e, s.exec(`DELETE FROM maintd_tables WHERE id = ?`, e.id)
}
