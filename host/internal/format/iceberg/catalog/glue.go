package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/client/httpapi"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// glueCatalog makes its four calls itself. iceberg-go's client writes metadata from
// types that drop unknown fields, and it and the AWS SDK below it repeat an update
// whose reply was lost, and then report the success as a conflict.
type glueCatalog struct {
	settings table.CatalogSettings
	client   *httpapi.Client
}

var regionPattern = regexp.MustCompile(`^[a-z0-9-]+$`)

func openGlue(ctx context.Context, settings table.CatalogSettings) (Catalog, error) {
	p := settings.Properties
	signer, err := httpapi.NewSigV4(ctx, awsSettings(p, "glue.", "glue", p["glue.region"]))
	if err != nil {
		return nil, err
	}
	if !regionPattern.MatchString(signer.Region) {
		return nil, fault.Usagef("%q is not an AWS region; write one such as eu-west-1", signer.Region)
	}
	client, err := httpapi.New(glueEndpoint(settings, signer.Region), p)
	if err != nil {
		return nil, err
	}
	client.Auth = signer
	return &glueCatalog{settings, client}, nil
}

func glueEndpoint(settings table.CatalogSettings, region string) string {
	public := "https://glue." + region + ".amazonaws.com"
	if strings.HasPrefix(region, "cn-") {
		public += ".cn"
	}
	return cmp.Or(settings.URI, settings.Properties["glue.endpoint"], os.Getenv("AWS_ENDPOINT_URL_GLUE"), os.Getenv("AWS_ENDPOINT_URL"), public)
}

func (*glueCatalog) Close() error { return nil }

func (c *glueCatalog) request(action string, arguments map[string]any) httpapi.Request {
	if id := c.settings.Properties["glue.id"]; id != "" {
		arguments["CatalogId"] = id
	}
	return httpapi.Request{
		Path: "/", Body: arguments, ReadOnly: strings.HasPrefix(action, "Get"),
		Header: map[string]string{"Content-Type": "application/x-amz-json-1.1", "X-Amz-Target": "AWSGlue." + action},
	}
}

func glueList[T any](ctx context.Context, c *glueCatalog, action string, arguments map[string]any, key string) ([]T, error) {
	return httpapi.Pages(func(token string) ([]T, string, error) {
		if token != "" {
			arguments["NextToken"] = token
		}
		return httpapi.Page[T](ctx, c.client, c.request(action, arguments), key, "NextToken")
	})
}

func isGlueError(err error, name string) bool {
	_, kind := httpapi.Refusal(err)
	return kind == name
}

// glueTable is the part of Glue's record that is read. The rest is only carried over.
type glueTable struct {
	Name              string
	VersionID         string
	Parameters        map[string]string
	StorageDescriptor struct{ Location string }
}

const glueMetadataKey = "metadata_location"

// metadata is empty unless it is an Iceberg table.
func (t glueTable) metadata() string {
	if !strings.EqualFold(t.Parameters["table_type"], "iceberg") {
		return ""
	}
	return t.Parameters[glueMetadataKey]
}

// each visits the Iceberg tables of the wanted databases. See table.PartialError.
func (c *glueCatalog) each(ctx context.Context, wanted table.Namespaces, visit func(table.Identifier, glueTable) error) error {
	databases, err := glueList[struct{ Name string }](ctx, c, "GetDatabases", map[string]any{}, "DatabaseList")
	if err != nil {
		return fmt.Errorf("listing Glue's databases: %w", err)
	}
	var denials []table.Denial
	for _, database := range databases {
		if !wanted(database.Name) {
			continue
		}
		tables, err := glueList[glueTable](ctx, c, "GetTables", map[string]any{"DatabaseName": database.Name}, "TableList")
		if isGlueError(err, "AccessDeniedException") {
			denials = append(denials, table.Denial{Name: database.Name, Err: err})
		} else if err != nil && !isGlueError(err, "EntityNotFoundException") {
			return fmt.Errorf("listing the Glue database %q: %w", database.Name, err)
		}
		for _, t := range tables {
			if t.metadata() == "" {
				continue
			}
			if err := visit(table.Identifier{Database: database.Name, Table: t.Name}, t); err != nil {
				return err
			}
		}
	}
	return table.Partial(denials)
}

func (c *glueCatalog) Tables(ctx context.Context, wanted table.Namespaces) (ids []table.Identifier, err error) {
	err = c.each(ctx, wanted, func(id table.Identifier, _ glueTable) error {
		ids = append(ids, id)
		return nil
	})
	return ids, err
}

// Identify reads the metadata of only those tables that the listing places at location.
func (c *glueCatalog) Identify(ctx context.Context, location string) (table.Identifier, bool, error) {
	location = store.Canonical(location)
	var found []table.Identifier
	err := c.each(ctx, table.AllNamespaces, func(id table.Identifier, t glueTable) error {
		if store.Canonical(t.StorageDescriptor.Location) != location &&
			store.Canonical(store.Parent(store.Parent(t.metadata()))) != location {
			return nil
		}
		current, err := meta.Read(ctx, c.settings.Store, t.metadata())
		if err == nil && store.Canonical(current.Location) == location {
			found = append(found, id)
		}
		return err
	})
	if err != nil {
		return table.Identifier{}, false, err
	}
	return soleOwner(c.settings, found, location)
}

// get returns a table's record, both decoded and whole.
func (c *glueCatalog) get(ctx context.Context, id table.Identifier) (t glueTable, whole map[string]json.RawMessage, err error) {
	var reply struct{ Table json.RawMessage }
	err = c.client.Do(ctx, c.request("GetTable", map[string]any{"DatabaseName": id.Database, "Name": id.Table}), &reply)
	if isGlueError(err, "EntityNotFoundException") {
		return t, nil, noSuchTable(c.settings, id)
	} else if err != nil {
		return t, nil, fmt.Errorf("asking Glue for %q: %w", id.String(), err)
	}
	if err := cmp.Or(json.Unmarshal(reply.Table, &t), json.Unmarshal(reply.Table, &whole)); err != nil {
		return t, nil, fmt.Errorf("reading Glue's record of %q: %w", id.String(), err)
	}
	if t.metadata() == "" {
		return t, nil, fault.Unsupportedf("%q is not an Iceberg table: its table_type in Glue is %q",
			id.String(), t.Parameters["table_type"])
	}
	return t, whole, nil
}

func (c *glueCatalog) Open(ctx context.Context, id table.Identifier) (Pointer, error) {
	pointer := &gluePointer{catalog: c, id: id}
	current, err := pointer.Load(ctx)
	if err != nil {
		return nil, err
	}
	pointer.location = current.Location
	return pointer, nil
}
