package hive

import (
	"strings"
	"testing"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/client/hive/hivetest"
	"maintd/host/internal/table"
)

// twoCatalogs has a table db.t in each, whose parameter "in" names its catalog.
func twoCatalogs(t *testing.T, lacks ...string) *hivetest.Server {
	server := hivetest.Start(t, lacks...)
	for _, catalog := range []string{"hive", "spark"} {
		server.PutIn(catalog, "t", nil, map[string]string{"in": catalog})
	}
	server.Put("only_in_hive", nil, nil)
	return server
}

func connectTo(t *testing.T, uris, key, catalog string) *Client {
	c := must(New(uris, map[string]string{key: catalog}, nil))
	t.Cleanup(func() { must(0, c.Close()) })
	return c
}

func TestTheNamedCatalogIsListedReadAndAltered(t *testing.T) {
	for _, key := range []string{catalogProperty, "hadoop." + catalogProperty} {
		server := twoCatalogs(t)
		c := connectTo(t, server.URI, key, "Spark")
		var listed []string
		must(0, c.EachTable(t.Context(), table.AllNamespaces, func(t *Table) { listed = append(listed, t.Parameters["in"]+"."+t.TableName) }))
		if got := strings.Join(listed, " "); got != "spark.t" {
			t.Errorf("%s: listed %q, want spark.t", key, got)
		}
		record := must(c.Table(t.Context(), "db", "t"))
		record.Parameters["in"] = "altered"
		must(0, c.Alter(t.Context(), record, "in", "spark"))
		if got := server.Parameters("t")["in"] + " " + server.ParametersIn("spark", "t")["in"]; got != "hive altered" {
			t.Errorf("%s: the two tables say %q, want only the second altered", key, got)
		}
	}
}

func TestTheDefaultCatalogNeverStandsInForTheNamedOne(t *testing.T) {
	proxy := twoCatalogs(t)
	proxy.IgnoreCatalogs()
	for _, c := range []struct {
		server        *hivetest.Server
		catalog, want string
	}{
		{twoCatalogs(t, "get_catalog"), "spark", "older than Hive 3"},
		{twoCatalogs(t), "sprak", "no such catalog"},
		{proxy, "spark", `of the catalog "hive"`},
	} {
		client := connectTo(t, c.server.URI, catalogProperty, c.catalog)
		_, loadErr := client.Table(t.Context(), "db", "t")
		listErr := client.EachTable(t.Context(), table.AllNamespaces, func(found *Table) { t.Errorf("%s was listed", found.TableName) })
		for _, err := range []error{loadErr, listErr} {
			if err == nil || !strings.Contains(err.Error(), c.want) || fault.ClassOf(err) == fault.Failed {
				t.Errorf("got %v, want a refusal that says %q", err, c.want)
			}
		}
	}
}

func TestAnOldServerIsTheCatalogHive(t *testing.T) {
	c := connectTo(t, twoCatalogs(t, "get_catalog").URI, catalogProperty, "hive")
	if got := must(c.Table(t.Context(), "db", "t")).Parameters["in"]; got != "hive" {
		t.Errorf("got the table in %q, want hive", got)
	}
}
