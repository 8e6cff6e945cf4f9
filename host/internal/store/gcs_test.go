package store

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"cloud.google.com/go/storage"
	"github.com/fsouza/fake-gcs-server/fakestorage"
	"google.golang.org/api/iterator"
	"google.golang.org/api/option"
)

func TestGCS(t *testing.T) {
	conform(t, newGCSTarget)
	conformOverNetwork(t, newGCSTarget)
}

func TestGCSSendsTheCatalogsToken(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "refused "+r.Header.Get("Authorization"), http.StatusForbidden)
	}))
	defer server.Close()
	s := open(t, map[string]string{"gcs.service.host": server.URL, "gcs.oauth2.token": "a-secret-token"})
	_, err := s.Stat(t.Context(), "gs://lake/f")
	wantFailure(t, err, "refused Bearer [redacted]")
}

func TestMissingKeyFileIsNotAMissingTableFile(t *testing.T) {
	s := open(t, map[string]string{
		"gcs.service.host":                        unusedEndpoint(t),
		"fs.gs.auth.service.account.json.keyfile": t.TempDir() + "/key.json",
	})
	for _, err := range everyCall(t, s, "gs://lake/f") {
		wantFailure(t, err, "key.json")
	}
}

func newGCSTarget(t *testing.T) target {
	server, err := fakestorage.NewServerWithOptions(fakestorage.Options{Scheme: "http", Host: "127.0.0.1"})
	check(t, err)
	t.Cleanup(server.Stop)
	server.CreateBucketWithOpts(fakestorage.CreateBucketOpts{Name: "lake"})
	client, err := storage.NewClient(t.Context(),
		option.WithEndpoint(server.URL()+"/storage/v1/"), option.WithoutAuthentication(), storage.WithJSONReads())
	check(t, err)
	return target{
		root: "gs://lake", judge: gcsJudge{client.Bucket("lake")}, endpoint: server.URL(),
		properties: func(endpoint string) map[string]string {
			return map[string]string{"gcs.service.host": endpoint, "gcs.no-auth": "true"}
		},
	}
}

type gcsJudge struct{ bucket *storage.BucketHandle }

func (j gcsJudge) put(t *testing.T, key string, data []byte) {
	w := j.bucket.Object(key).NewWriter(t.Context())
	w.ChunkSize = 0
	_, err := w.Write(data)
	check(t, errors.Join(err, w.Close()))
}

func (j gcsJudge) get(t *testing.T, key string) []byte {
	r, err := j.bucket.Object(key).NewReader(t.Context())
	check(t, err)
	defer r.Close()
	data, err := io.ReadAll(r)
	check(t, err)
	return data
}

func (j gcsJudge) keys(t *testing.T) (keys []string) {
	for objects := j.bucket.Objects(t.Context(), nil); ; {
		object, err := objects.Next()
		if errors.Is(err, iterator.Done) {
			return keys
		}
		check(t, err)
		keys = append(keys, object.Name)
	}
}
