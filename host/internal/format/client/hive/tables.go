package hive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/thrift/lib/go/thrift"
	hms "github.com/beltran/gohive/hive_metastore"

	"maintd/host/internal/table"
)

// tablesPerRequest keeps a reply small, though each table brings its whole schema.
const tablesPerRequest = 100

// Table is the metastore's record of a table.
type Table = hms.Table

// The failures of Alter after which it has no effect, besides ErrUnreachable.
var (
	// ErrModified means that the parameter does not have the expected value. A
	// server that retries within itself can say so of the caller's own change.
	ErrModified = errors.New("the table has been modified")
	ErrRefused  = errors.New("the change was refused")
)

// Without this, Hive 3 fails a whole batch for one insert-only table in it.
var capabilities = &hms.ClientCapabilities{Values: []hms.ClientCapability{hms.ClientCapability_INSERT_ONLY_TABLES}}

// isUnknownMethod recognises a server older than Hive 2.3. It has only the calls that Hive 4 has
// dropped.
func isUnknownMethod(err error) bool {
	e, ok := errors.AsType[thrift.TApplicationException](err)
	return ok && e.TypeId() == thrift.UNKNOWN_METHOD
}

// Table returns a table, or nil if there is none of that name.
func (c *Client) Table(ctx context.Context, database, name string) (found *Table, err error) {
	err = c.sendWithRetry(ctx, func(s *service) error {
		request := hms.NewGetTableRequest()
		request.CatName = s.catalogField()
		request.DbName = database
		request.TblName = name
		request.Capabilities = capabilities
		result, err := s.GetTableReq(ctx, request)
		if isUnknownMethod(err) {
			found, err = s.GetTable(ctx, s.qualify(database), name)
		} else if err == nil {
			found = result.Table
		}
		return err
	})
	if _, missing := errors.AsType[*hms.NoSuchObjectException](err); missing {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if err := c.checkCatalog(found); err != nil {
		return nil, err
	}
	return found, nil
}

// EachTable visits every table and view of the wanted databases, by database and then by
// name. See table.PartialError.
func (c *Client) EachTable(ctx context.Context, wanted table.Namespaces, visit func(*Table)) error {
	databases, err := c.names(ctx, func(s *service) ([]string, error) { return s.databases(ctx) })
	if err != nil {
		return err
	}
	var denials []table.Denial
	for _, database := range databases {
		if !wanted(database) {
			continue
		}
		err := c.eachTableIn(ctx, database, visit)
		if isDenial(err) {
			denials = append(denials, table.Denial{Name: database, Err: err})
		} else if err != nil {
			return fmt.Errorf("listing the database %q: %w", database, err)
		}
	}
	return table.Partial(denials)
}

// denialWords are how Hive's authorizers say no. The protocol has no exception for it.
var denialWords = regexp.MustCompile(`(?i)(permission|access) denied|AccessControlException|AuthorizationException|not authorized|does not have privileges`)

func isDenial(err error) bool { return Answered(err) && denialWords.MatchString(err.Error()) }

func (c *Client) names(ctx context.Context, list func(*service) ([]string, error)) (names []string, err error) {
	err = c.sendWithRetry(ctx, func(s *service) (err error) {
		names, err = list(s)
		return err
	})
	slices.Sort(names)
	return names, err
}

func (c *Client) eachTableIn(ctx context.Context, database string, visit func(*Table)) error {
	names, err := c.names(ctx, func(s *service) ([]string, error) { return s.GetAllTables(ctx, s.qualify(database)) })
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(names, tablesPerRequest) {
		var tables []*Table
		err := c.sendWithRetry(ctx, func(s *service) error {
			request := &hms.GetTablesRequest{CatName: s.catalogField(), DbName: database, TblNames: batch, Capabilities: capabilities}
			result, err := s.GetTableObjectsByNameReq(ctx, request)
			if isUnknownMethod(err) {
				tables, err = s.GetTableObjectsByName(ctx, s.qualify(database), batch)
			} else if err == nil {
				tables = result.Tables
			}
			return err
		})
		if err != nil {
			return err
		}
		slices.SortFunc(tables, func(a, b *Table) int { return cmp.Compare(a.TableName, b.TableName) })
		for _, t := range tables {
			if err := c.checkCatalog(t); err != nil {
				return err
			}
			visit(t)
		}
	}
	return nil
}

// Alter replaces a table's record if its parameter key has the expected value.
// Servers without HIVE-26882 ignore that condition.
func (c *Client) Alter(ctx context.Context, t *Table, key, expected string) error {
	environment := &hms.EnvironmentContext{Properties: map[string]string{
		"expected_parameter_key": key, "expected_parameter_value": expected,
		"DO_NOT_UPDATE_STATS": "true", // or the server lists the table's folder
	}}
	err := c.sendOnce(ctx, func(s *service) error {
		return s.AlterTableWithEnvironmentContext(ctx, s.qualify(t.DbName), t.TableName, t, environment)
	})
	if Answered(err) && strings.Contains(err.Error(), "The table has been modified") {
		return fmt.Errorf("%w: %w", ErrModified, err)
	}
	if _, invalid := errors.AsType[*hms.InvalidOperationException](err); invalid {
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	return err
}
