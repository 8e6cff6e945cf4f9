package store

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
)

// TestMain hides the developer's cloud settings, and fails the run if an SDK looks for a metadata service.
func TestMain(m *testing.M) {
	var asked atomic.Bool
	metadata := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked.Store(true)
		w.WriteHeader(http.StatusNotFound)
	}))
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		for _, prefix := range []string{"AWS_", "AZURE_", "GOOGLE_", "STORAGE_EMULATOR_"} {
			if strings.HasPrefix(name, prefix) {
				_ = os.Unsetenv(name)
			}
		}
	}
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED":   "true",
		"AWS_ACCESS_KEY_ID":           "dummy",
		"AWS_SECRET_ACCESS_KEY":       "dummy",
		"AWS_CONFIG_FILE":             os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"GCE_METADATA_HOST":           metadata.Listener.Addr().String(),
	} {
		_ = os.Setenv(name, value)
	}
	code := m.Run()
	if asked.Load() {
		fmt.Println("FAIL: an SDK asked the metadata service")
		code = 1
	}
	os.Exit(code)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, properties map[string]string) Store {
	s := New(properties)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

// tuningOf is for a store that has not been used yet.
func tuningOf(s Store) *tuning { return &s.(*blobStore).tuning }

// wantFailure wants an error that says nothing about whether the file exists.
func wantFailure(t *testing.T, err error, mentions ...string) {
	t.Helper()
	if err == nil || errors.Is(err, ErrNotFound) || errors.Is(err, ErrExists) {
		t.Fatalf("got %v; want a plain failure", err)
	}
	for _, text := range mentions {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("%q does not mention %q", err, text)
		}
	}
}

// everyCall makes each of the Store's calls on one location.
func everyCall(t *testing.T, s Store, location string) map[string]error {
	ctx, errs := t.Context(), map[string]error{}
	_, errs["Read"] = s.Read(ctx, location, 100)
	errs["ReadAt"] = s.ReadAt(ctx, location, make([]byte, 1), 0)
	_, errs["Stat"] = s.Stat(ctx, location)
	_, errs["List"] = s.List(ctx, location)
	errs["Write"] = s.Write(ctx, location, []byte("x"))
	errs["WriteIfAbsent"] = s.WriteIfAbsent(ctx, location, []byte("x"))
	errs["Delete"] = s.Delete(ctx, location)
	errs["ListEach"] = s.ListEach(ctx, location, func(Entry) {})
	errs["Move"] = s.Move(ctx, location, location+"2")
	errs["CopyIfAbsent"] = s.CopyIfAbsent(ctx, location, location+"2")
	w, err := s.Create(ctx, location)
	if err == nil {
		_, _ = w.Write([]byte("x"))
		err = w.Close()
	}
	errs["Create"] = err
	return errs
}
