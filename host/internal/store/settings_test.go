package store

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// unusedEndpoint is a server that no request should reach.
func unusedEndpoint(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("unexpected request: %s %s", r.Method, r.URL)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func parseProperties(text string) properties {
	given := map[string]string{}
	for pair := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(pair, "=")
		given[key] = value
	}
	return newProperties(given)
}

func TestLocationsSplitWithoutDecoding(t *testing.T) {
	for location, want := range map[string]string{
		"s3://b/t=1%3A0/a b#c?d": "{1 b} t=1%3A0/a b#c?d",
		"s3a://b/x//y":           "{1 b} x//y",
		"S3N://b":                "{1 b} ",
		"gs://b.c/x":             "{2 b.c} x",
		"abfss://c@host.test/x":  "{3 c@host.test} x",
	} {
		id, key, err := parseLocation(location)
		if got := fmt.Sprint(id, " ", key); err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", location, got, err, want)
		}
	}
}

func TestBadLocationsAreRefusedWithoutTheirPassword(t *testing.T) {
	for location, remedy := range map[string]string{
		"table/f":                   "absolute path",
		"":                          "absolute path",
		"hdfs://u:hunter2@node/f":   `"hdfs" is not supported`,
		"file://u:hunter2@node/f":   "file:///path",
		"s3:/b/f":                   "s3://BUCKET/",
		"s3a://id:hunter2@b/f":      "properties",
		"s3a://id:hunter2/more@b/f": "properties",
	} {
		_, _, err := parseLocation(location)
		wantFailure(t, err, remedy)
		if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v shows the password", err)
		}
	}
}

func TestS3SettingsInEverySpelling(t *testing.T) {
	want := s3Settings{endpoint: "http://h:1", region: "r", pathStyle: true, accessKey: "a", secretKey: "s", sessionToken: "t"}
	for _, text := range []string{
		"s3.endpoint=http://h:1/ client.region=r s3.path-style-access=true s3.access-key-id=a s3.secret-access-key=s s3.session-token=t",
		"s3.endpoint=http://h:1 s3.region=r s3.path.style.access=true s3.access-key=a s3.secret-key=s s3.session.token=t",
		`hadoop.fs.s3a.endpoint=h:1 fs.s3a.connection.ssl.enabled=false fs.s3a.endpoint.region=r fs.s3a.path.style.access=true
			fs.s3a.access.key=other fs.s3a.bucket.my-lake.access.key=a fs.s3a.secret.key=s fs.s3a.session.token=t`,
	} {
		if got, err := newS3Settings("my-lake", parseProperties(text)); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
	got, err := newS3Settings("b", parseProperties("s3.endpoint=s3.eu-west-1.amazonaws.com s3.sse.type=kms s3.sse.key=k"))
	if want := (s3Settings{endpoint: "https://s3.eu-west-1.amazonaws.com", region: "eu-west-1", encryption: "aws:kms", kmsKey: "k"}); err != nil || got != want {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestBadS3SettingsNameTheProperty(t *testing.T) {
	for text, mention := range map[string]string{
		"s3.access-key=a":                "s3.secret-access-key",
		"s3.path-style-access=yes":       "path-style-access",
		"s3.endpoint=ftp://h":            "s3.endpoint",
		"s3.endpoint=http://u:hunter2@h": "no credentials",
		"s3.sse.type=custom":             "s3.sse.type",
	} {
		_, err := newS3Settings("b", parseProperties(text))
		wantFailure(t, err, mention)
	}
}

func TestAzureSettingsInEverySpelling(t *testing.T) {
	const dfs, blob = "acct.dfs.core.windows.net", "acct.blob.core.windows.net"
	t.Setenv("AZURE_STORAGE_KEY", "from-env")
	for _, c := range []struct {
		authority, text string
		want            azureCredentials
	}{
		{"c@" + dfs, "adls.auth.shared-key.account.key=k", azureCredentials{accountKey: "k"}},
		{"c", "adls.account-name=acct adls.account-key=k", azureCredentials{accountKey: "k"}},
		{"c@" + dfs, "fs.azure.account.key." + blob + "=k fs.azure.account.key.other.blob.core.windows.net=x", azureCredentials{accountKey: "k"}},
		{"c@" + blob, "adls.sas-token." + dfs + "=s", azureCredentials{sasToken: "s"}},
		{"c@" + blob, "fs.azure.sas.c." + blob + "=s", azureCredentials{sasToken: "s"}},
		{"c@" + dfs, "adls.connection-string.acct=https://" + dfs + "?s", azureCredentials{sasToken: "s"}},
		{"c@" + dfs, "adls.token=t", azureCredentials{bearerToken: "t"}},
		{"c@" + dfs, "", azureCredentials{accountKey: "from-env"}},
		{
			"c@" + dfs, "fs.azure.account.oauth2.client.id=i fs.azure.account.oauth2.client.secret=s fs.azure.account.oauth2.client.endpoint=https://login.test/t/oauth2/token",
			azureCredentials{tenantID: "t", clientID: "i", clientSecret: "s"},
		},
	} {
		got, err := newAzureSettings(c.authority, parseProperties(c.text))
		if want := (azureSettings{"c", "acct", "https://" + blob, c.want}); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", c.text, got, err)
		}
	}
}

func TestAzureCredentialsStayWithTheirAccount(t *testing.T) {
	_, err := newAzureSettings("c@acct.dfs.elsewhere.test", parseProperties("adls.token=t"))
	wantFailure(t, err, "not an Azure storage host")
	_, err = newAzureSettings("c@acct.dfs.core.windows.net", parseProperties("adls.connection-string=AccountName=other;AccountKey=k"))
	wantFailure(t, err, `not for account "acct"`)
	_, err = newAzureSettings("c", nil)
	wantFailure(t, err, "adls.account-name")
}

func TestErrorsShowNoSecretEvenIfTheServerEchoesIt(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		_, _ = fmt.Fprintf(w, "<Error><Code>Denied</Code><Message>%s %s</Message></Error>", r.Header.Get("X-Amz-Security-Token"), r.URL.Query().Get("sig"))
	}))
	defer server.Close()
	s := open(t, parseProperties("s3.access-key=a s3.secret-key=hunter2-key s3.session-token=hunter2/token s3.endpoint="+server.URL+
		" adls.sas-token=sv=1&sig=hunter2%2Fsig adls.endpoint="+server.URL))
	for _, location := range []string{"s3://lake/f", "azblob://lake/f"} {
		for call, err := range everyCall(t, s, location) {
			wantFailure(t, err, "403")
			if strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), "\n") {
				t.Errorf("%s: %v", call, err)
			}
		}
	}
}

func TestS3ListingThatCannotBeContinuedFails(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, "<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>")
	}))
	defer server.Close()
	_, err := open(t, map[string]string{"s3.endpoint": server.URL}).List(t.Context(), "s3://lake/d")
	wantFailure(t, err, "cut the listing short")
}
