//go:build servers

package managedcatalog

import (
	"crypto/rand"
	"os"
	"strings"
	"testing"

	"maintd/host/internal/format/client/sqldb"
)

// newDatabase gives each test a schema of its own on the server that test/interop starts.
func newDatabase(t *testing.T) (uri string, properties map[string]string) {
	uri = os.Getenv("MAINTD_TEST_POSTGRES_URI")
	if uri == "" {
		t.Fatal("MAINTD_TEST_POSTGRES_URI is not set; run this through test/interop/managed_catalog")
	}
	schema := "test_" + strings.ToLower(rand.Text())
	properties = map[string]string{
		"jdbc.user": os.Getenv("MAINTD_TEST_POSTGRES_USER"), "jdbc.password": os.Getenv("MAINTD_TEST_POSTGRES_PASSWORD"),
		"jdbc.currentSchema": schema,
	}
	db := must(sqldb.Open(uri, properties))
	defer func() { _ = db.Close() }()
	must(db.Change(t.Context(), "CREATE SCHEMA "+schema))
	t.Log("on PostgreSQL")
	return uri, properties
}
