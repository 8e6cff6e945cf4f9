package managedcatalog

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/google/uuid"

	"maintd/host/internal/format/paimon/restapi"
)

type databaseDescription struct {
	ID       string            `json:"id"`
	Name     string            `json:"name"`
	Location string            `json:"location,omitempty"` // not stored
	Options  map[string]string `json:"options"`
	restapi.Audit
}

// audit names nobody, as all clients share one token.
func audit(created, updated int64) restapi.Audit {
	const user = "maintd"
	return restapi.Audit{Owner: user, CreatedBy: user, UpdatedBy: user, CreatedAt: created, UpdatedAt: updated}
}

func (s session) database(name string) (d databaseDescription, err error) {
	text, found, err := s.text(`SELECT description FROM maintd_databases WHERE name = ?`, name)
	if err != nil {
		return d, err
	} else if !found {
		return d, notFound("DATABASE", name)
	}
	return d, json.Unmarshal([]byte(text), &d)
}

func (s session) saveDatabase(d databaseDescription) error {
	text, err := json.Marshal(d)
	if err != nil {
		return err
	}
	return s.exec(`INSERT INTO maintd_databases VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET description = excluded.description`, d.Name, string(text))
}

// changeNames runs a transaction during which nobody else creates, renames or drops anything.
func (c *Catalog) changeNames(request *http.Request, change func(session) error) error {
	return c.db.change(request.Context(), func(s session) error {
		if err := s.lockNames(); err != nil {
			return err
		}
		return change(s)
	})
}

func (c *Catalog) listDatabases(request *http.Request) (any, error) {
	p, err := pageOf(request, "databaseNamePattern")
	if err != nil {
		return nil, err
	}
	names, err := p.fetch(c.db.reader(request.Context()), `SELECT name, name AS value FROM maintd_databases WHERE TRUE`)
	return p.reply("databases", names), err
}

type createDatabaseRequest = struct {
	Name    string
	Options map[string]string
}

func (c *Catalog) createDatabase(request *http.Request, asked createDatabaseRequest) (any, error) {
	if err := checkName("database", asked.Name); err != nil {
		return nil, err
	}
	now := time.Now().UnixMilli()
	d := databaseDescription{ID: uuid.NewString(), Name: asked.Name, Options: map[string]string{}, Audit: audit(now, now)}
	maps.Copy(d.Options, asked.Options)
	return nil, c.changeNames(request, func(s session) error {
		if _, found, err := s.text(`SELECT name FROM maintd_databases WHERE name = ?`, d.Name); err != nil {
			return err
		} else if found {
			return alreadyExists("DATABASE", d.Name)
		}
		return s.saveDatabase(d)
	})
}

func (c *Catalog) getDatabase(request *http.Request) (any, error) {
	d, err := c.db.reader(request.Context()).database(pathName(request, "database"))
	d.Location = c.databaseFolder(d.Name)
	return d, err
}

type alterDatabaseRequest = struct {
	Removals []string
	Updates  map[string]string
}

func (c *Catalog) alterDatabase(request *http.Request, asked alterDatabaseRequest) (any, error) {
	removed, absent := []string{}, []string{}
	err := c.changeNames(request, func(s session) error {
		d, err := s.database(pathName(request, "database"))
		if err != nil {
			return err
		}
		for _, key := range asked.Removals {
			if _, ok := d.Options[key]; ok {
				removed = append(removed, key)
			} else {
				absent = append(absent, key)
			}
			delete(d.Options, key)
		}
		maps.Copy(d.Options, asked.Updates)
		d.UpdatedAt = time.Now().UnixMilli()
		return s.saveDatabase(d)
	})
	return object{"removed": removed, "missing": absent, "updated": slices.AppendSeq([]string{}, maps.Keys(asked.Updates))}, err
}

// dropDatabase drops its tables too: in this protocol it is the client that checks for CASCADE.
func (c *Catalog) dropDatabase(request *http.Request) (any, error) {
	name := pathName(request, "database")
	var dropped []*entry
	err := c.changeNames(request, func(s session) error {
		dropped = nil
		if _, err := s.database(name); err != nil {
			return err
		}
		var tables []string
		collect := func(table, _ string) bool { tables = append(tables, table); return true }
		if err := s.pairs(collect, `SELECT name, id FROM maintd_tables WHERE db = ?`, name); err != nil {
			return err
		}
		for _, table := range tables {
			e, err := c.deleteTableRow(s, address{database: name, table: table})
			if err != nil {
				return err
			}
			dropped = append(dropped, e)
		}
		return s.exec(`DELETE FROM maintd_databases WHERE name = ?`, name)
	})
	if err == nil {
		c.release(request.Context(), dropped...)
	}
	return nil, err
}
