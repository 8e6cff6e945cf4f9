package catalogs

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	hms "github.com/beltran/gohive/hive_metastore"

	"maintd/host/internal/format/client/hive/hivetest"
	"maintd/host/internal/service/config"
	"maintd/host/internal/table"
)

// cannedServer answers with the first reply whose key is in the request's URL or body. A
// reply may start with a status.
func cannedServer(t *testing.T, replies ...[2]string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		for _, reply := range replies {
			if !strings.Contains(r.URL.String()+" "+string(body), reply[0]) {
				continue
			}
			status, text := http.StatusOK, reply[1]
			if n, _ := fmt.Sscanf(text, "%d ", &status); n == 1 {
				text = text[len("403 "):]
			}
			w.WriteHeader(status)
			_, _ = io.WriteString(w, text)
			return
		}
		t.Errorf("unexpected request: %s %s", r.URL, body)
		w.WriteHeader(http.StatusBadRequest)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func setOf(t *testing.T, c config.Catalog) *Set {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	s := New(map[string]config.Catalog{"lake": c}, Formats(), slog.New(slog.DiscardHandler))
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func s3Properties(endpoint string) map[string]string {
	return map[string]string{"s3.endpoint": endpoint, "s3.path-style-access": "true", "s3.access-key-id": "dummy", "s3.secret-access-key": "dummy"}
}

func s3Listing(prefixes ...string) string {
	text := "<ListBucketResult><IsTruncated>false</IsTruncated>"
	for _, key := range prefixes {
		if strings.HasSuffix(key, "/") {
			text += "<CommonPrefixes><Prefix>" + key + "</Prefix></CommonPrefixes>"
		} else {
			text += "<Contents><Key>" + key + "</Key><LastModified>2026-01-01T00:00:00Z</LastModified></Contents>"
		}
	}
	return text + "</ListBucketResult>"
}

// halfClosedCatalogs each have the table db.t, and a namespace "closed" that may not be listed.
func halfClosedCatalogs(t *testing.T) map[string]config.Catalog {
	icebergHive, paimonHive := hivetest.Start(t), hivetest.Start(t)
	icebergHive.Put("t", nil, map[string]string{"table_type": "ICEBERG", "metadata_location": "/m"})
	paimonHive.Put("t", &hms.StorageDescriptor{
		Location: "/t", InputFormat: "org.apache.paimon.hive.mapred.PaimonInputFormat", OutputFormat: "org.apache.paimon.hive.mapred.PaimonOutputFormat",
	}, nil)
	icebergHive.AddForbidden("closed")
	paimonHive.AddForbidden("closed")
	return map[string]config.Catalog{
		"Iceberg in Hive": {Format: "iceberg", Type: "hive", URI: icebergHive.URI},
		"Paimon in Hive":  {Format: "paimon", Type: "hive", URI: paimonHive.URI},
		"Iceberg REST": {Format: "iceberg", Type: "rest", URI: cannedServer(t,
			[2]string{"/config", "{}"}, [2]string{"closed", "403 {}"}, [2]string{"parent=db", `{"namespaces": []}`},
			[2]string{"/db/tables", `{"identifiers": [{"namespace": ["db"], "name": "t"}]}`},
			[2]string{"/namespaces", `{"namespaces": [["closed"], ["db"]]}`},
		)},
		"Paimon REST": {Format: "paimon", Type: "rest", URI: cannedServer(t,
			[2]string{"/config", "{}"}, [2]string{"closed", "403 {}"}, [2]string{"/db/tables", `{"tables": ["t"]}`},
			[2]string{"/databases", `{"databases": ["closed", "db"]}`},
		)},
		"Glue": {
			Format: "iceberg", Type: "glue",
			Properties: map[string]string{"client.region": "eu-west-1", "client.access-key-id": "dummy", "client.secret-access-key": "dummy"},
			URI: cannedServer(t,
				[2]string{"closed", `400 {"__type": "AccessDeniedException"}`},
				[2]string{`"db"`, `{"TableList": [{"Name": "t", "Parameters": {"table_type": "ICEBERG", "metadata_location": "/m"}}]}`},
				[2]string{"", `{"DatabaseList": [{"Name": "closed"}, {"Name": "db"}]}`},
			),
		},
		"Paimon on S3": {Format: "paimon", Type: "filesystem", Warehouse: "s3://lake/w", Properties: s3Properties(cannedServer(t,
			[2]string{"closed", "403 <Error><Code>AccessDenied</Code></Error>"},
			[2]string{"schema", s3Listing("w/db.db/t/schema/schema-0")},
			[2]string{"db.db", s3Listing("w/db.db/t/")},
			[2]string{"", s3Listing("w/closed.db/", "w/db.db/")},
		))},
	}
}

func TestEveryTypeOfCatalogSkipsANamespaceThatMayNotBeListed(t *testing.T) {
	for name, configured := range halfClosedCatalogs(t) {
		t.Run(name, func(t *testing.T) {
			s := setOf(t, configured)
			listing, err := s.List(t.Context(), "lake", table.AllNamespaces, nil)
			if err != nil || fmt.Sprint(listing.Tables) != "[db.t]" {
				t.Fatalf("got %v and %v, want db.t", listing.Tables, err)
			}
			if len(listing.Denials) != 1 || listing.Denials[0].Name != "closed" {
				t.Errorf("the denials are %v, want closed", listing.Denials)
			}

			catalog, _ := s.Open(t.Context(), "lake")
			_, err = catalog.Tables(t.Context(), table.AllNamespaces)
			if _, partial := errors.AsType[*table.PartialError](err); !partial {
				t.Errorf("the whole listing gave %v, want a PartialError", err)
			}
			ids, err := catalog.Tables(t.Context(), func(namespace string) bool { return namespace == "db" })
			if err != nil || fmt.Sprint(ids) != "[db.t]" {
				t.Errorf("the listing of db gave %v and %v, want db.t without a look at closed", ids, err)
			}
		})
	}
}

func TestAMissingWarehouseOnAnObjectStoreFailsTheListing(t *testing.T) {
	for _, c := range []struct {
		name, want string
		replies    [][2]string
	}{
		{"no bucket", "NoSuchBucket", [][2]string{{"", "404 <Error><Code>NoSuchBucket</Code></Error>"}}},
		{"no folder", "does not exist", [][2]string{{"prefix=w", s3Listing()}, {"", s3Listing("other/")}}},
		{"no permission", "AccessDenied", [][2]string{{"", "403 <Error><Code>AccessDenied</Code></Error>"}}},
		{"an empty folder", "<nil>", [][2]string{{"prefix=w", s3Listing()}, {"", s3Listing("w/")}}},
	} {
		for format := range Formats() {
			s := setOf(t, config.Catalog{Format: format, Type: "filesystem", Warehouse: "s3://lake/w", Properties: s3Properties(cannedServer(t, c.replies...))})
			if _, err := s.List(t.Context(), "lake", table.AllNamespaces, nil); !strings.Contains(fmt.Sprint(err), c.want) {
				t.Errorf("%s, %s: got %v, want %s", format, c.name, err, c.want)
			}
		}
	}
}
