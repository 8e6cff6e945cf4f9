package catalogs

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/service/config"
	"maintd/host/internal/table"
)

func TestGlueAndRESTAreCalledAsTheRole(t *testing.T) {
	t.Setenv("AWS_ENDPOINT_URL_STS", cannedServer(t, [2]string{"Action=AssumeRole", `<AssumeRoleResponse><AssumeRoleResult><Credentials>
		<AccessKeyId>role-key</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>
		<Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`}))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get("Authorization"); !strings.Contains(got, "Credential=role-key/") {
			t.Errorf("%s is signed %q, want the role's key", r.URL, got)
		}
		_, _ = io.WriteString(w, `{"DatabaseList": [], "namespaces": []}`)
	}))
	defer server.Close()
	for _, catalogType := range []string{"glue", "rest"} {
		s := setOf(t, config.Catalog{Format: "iceberg", Type: catalogType, URI: server.URL, Properties: map[string]string{
			"client.access-key-id": "dummy", "client.secret-access-key": "dummy", "rest.auth.type": "sigv4",
			"client.assume-role.arn": "arn:aws:iam::1:role/r", "client.assume-role.region": "eu-west-1",
		}})
		if _, err := s.List(t.Context(), "lake", table.AllNamespaces, nil); err != nil {
			t.Errorf("%s: %v", catalogType, err)
		}
	}
}

func TestOnlyAServedPropertyThatWouldChangeDataFailsTheCatalog(t *testing.T) {
	for format := range Formats() {
		open := func(defaults string) error {
			uri := cannedServer(t, [2]string{"/config", `{"defaults": ` + defaults + "}"})
			_, err := setOf(t, config.Catalog{Format: format, Type: "rest", URI: uri}).Open(t.Context(), "lake")
			return err
		}
		if err := open(`{"vendor.flag": "on", "s3.future": "1"}`); err != nil {
			t.Errorf("%s: got %v, want unknown properties passed over", format, err)
		}
		if err := open(`{"gcs.kms-key-name": "k"}`); fault.ClassOf(err) != fault.Unsupported {
			t.Errorf("%s: got %v, want gcs.kms-key-name refused", format, err)
		}
	}
}
