package managedcatalog

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"maintd/host/internal/format/client/sqldb"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// address names a branch of a table. The empty branch is main.
type address struct{ database, table, branch string }

const branchMark = "$branch_"

func addressOf(request *http.Request) address {
	name, branch, _ := strings.Cut(pathName(request, "table"), branchMark)
	if strings.EqualFold(branch, "main") {
		branch = ""
	}
	return address{pathName(request, "database"), name, branch}
}

func (a address) onBranch(branch string) address { return address{a.database, a.table, branch} }

func (a address) object() string {
	if a.branch == "" {
		return a.table
	}
	return a.table + branchMark + a.branch
}

func (a address) String() string { return a.database + "." + a.object() }

// entry is a table's row joined to a branch's.
type entry struct {
	address
	id, path, kind string
	// external tables were created with a path. Their writers commit to the folder.
	external  bool
	createdAt int64
	pending   []step

	// schemaFile is empty if there is no such branch, and snapshotFile before its first commit.
	schemaFile, snapshotFile string
	lastCreated              int64
}

// hasFiles reports whether the table keeps schemas and snapshots in its folder.
func (e *entry) hasFiles() bool { return tableschema.HasSnapshots(e.kind) }

// dir is the branch's folder within the table's, as a prefix.
func (a address) dir() string {
	if a.branch == "" {
		return ""
	}
	return "branch/branch-" + a.branch + "/"
}

// file is the name of a schema, snapshot or changelog within the table's folder.
func (a address) file(kind string, id int64) string {
	return a.dir() + kind + "/" + kind + "-" + strconv.FormatInt(id, 10)
}

func (e *entry) locate(name string) string { return store.Join(e.path, strings.TrimSuffix(name, "/")) }

func (e *entry) schema() (*tableschema.File, error) {
	return tableschema.ParseFile([]byte(e.schemaFile))
}

// requireSnapshots refuses a table whose snapshots the catalog does not keep.
func (e *entry) requireSnapshots() error {
	if e.external || !e.hasFiles() {
		return notImplemented("the catalog keeps no snapshots for %q, which is external or not a data table", e.address)
	}
	return nil
}

// entry reads both rows in one statement, so that they are consistent.
func (s session) entry(at address) (*entry, error) {
	e, pending := &entry{address: at}, ""
	err := s.row(`SELECT t.id, t.path, t.type, t.external, t.created_at, t.pending,
		COALESCE(b.schema_file, ''), COALESCE(b.snapshot_file, ''), COALESCE(b.last_created, -1)
		FROM maintd_tables t LEFT JOIN maintd_branches b ON b.table_id = t.id AND b.name = ? WHERE t.db = ? AND t.name = ?`,
		at.branch, at.database, at.table,
	).Scan(&e.id, &e.path, &e.kind, &e.external, &e.createdAt, &pending, &e.schemaFile, &e.snapshotFile, &e.lastCreated)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, notFound("TABLE", at.String())
	} else if err == nil && pending != "" {
		err = json.Unmarshal([]byte(pending), &e.pending)
	}
	return e, err
}

// lockedEntry keeps all other writers from the table until the transaction ends.
func (s session) lockedEntry(at address) (*entry, error) {
	if s.dialect == sqldb.Postgres {
		if _, found, err := s.text(`SELECT id FROM maintd_tables WHERE db = ? AND name = ? FOR UPDATE`, at.database, at.table); err != nil {
			return nil, err
		} else if !found {
			return nil, notFound("TABLE", at.String())
		}
	}
	return s.entry(at)
}

func (s session) saveBranch(e *entry) error {
	return s.exec(`INSERT INTO maintd_branches VALUES (?, ?, ?, ?, ?) ON CONFLICT (table_id, name) DO UPDATE
		SET schema_file = excluded.schema_file, snapshot_file = excluded.snapshot_file, last_created = excluded.last_created`,
		e.id, e.branch, e.schemaFile, e.snapshotFile, e.lastCreated)
}

// load returns a branch whose files agree with the database.
func (c *Catalog) load(ctx context.Context, at address) (*entry, error) {
	e, err := c.db.reader(ctx).entry(at)
	if err == nil && e.pending != nil {
		e, err = c.applyPending(ctx, at)
	}
	if err != nil {
		return nil, err
	}
	return e, c.findBranch(ctx, e)
}

// findBranch fails if the branch does not exist. For an external table, the schema is read from the
// folder.
func (c *Catalog) findBranch(ctx context.Context, e *entry) (err error) {
	if e.external && e.hasFiles() && (e.branch == "" || checkBranchName(e.branch) == nil) {
		if e.schemaFile, err = c.readNewest(ctx, e, "schema"); err != nil {
			return err
		}
	}
	if e.schemaFile == "" {
		return notFound("TABLE", e.String())
	}
	return nil
}

// update changes a table under its lock. The steps that change returns are recorded in
// the same transaction, and carried out only once that is durable. From then on the
// change stands, and a step that fails is left to the next request.
func (c *Catalog) update(ctx context.Context, at address, change func(session, *entry) ([]step, error)) error {
	var steps []step
	err := c.db.change(ctx, func(s session) error {
		e, err := c.lockAndApplyPending(s, at)
		if err != nil {
			return err
		}
		if err := c.findBranch(ctx, e); err != nil {
			return err
		}
		if steps, err = change(s, e); err != nil || steps == nil {
			return err
		}
		return s.setPending(e, steps)
	})
	if err == nil && steps != nil {
		if _, err := c.applyPending(context.WithoutCancel(ctx), at); errors.Is(err, errBypassed) {
			return err // readers of the folder see another's file, so this is no success
		} else if err != nil {
			c.settings.Log.Warn("a change is recorded, and its files are yet to be written", "table", at.String(), "error", err)
		}
	}
	return err
}

func (c *Catalog) notifyCommit(at address) {
	if c.settings.OnCommit != nil {
		c.settings.OnCommit(table.Identifier{Database: at.database, Table: at.table}, at.branch)
	}
}
