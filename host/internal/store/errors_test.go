package store

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestRefusalsAreToldFromOutages(t *testing.T) {
	for _, c := range []struct {
		status        int
		code, message string
		want          error
	}{
		{403, "InvalidObjectState", "", ErrArchived},
		{403, "AccessDenied", "", ErrDenied},
		{400, "InvalidRequest", "Object is WORM protected and cannot be overwritten", ErrDenied},
		{507, "XMinioStorageFull", "", ErrNoSpace},
		{403, "InvalidAccessKeyId", "", nil},
		{400, "ExpiredToken", "", nil},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodHead {
				w.Header().Set("Content-Length", "1")
				return
			}
			w.WriteHeader(c.status)
			_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s</Message></Error>", c.code, c.message)
		}))
		s := open(t, map[string]string{"s3.endpoint": server.URL, "s3.region": "us-east-1", "s3.path-style-access": "true"})
		err := s.Move(t.Context(), "s3://lake/a", "s3://lake/b")
		server.Close()
		wantFailure(t, err, c.code)
		for _, kind := range []error{ErrArchived, ErrDenied, ErrNoSpace} {
			if got, want := errors.Is(err, kind), errors.Is(c.want, kind); got != want {
				t.Errorf("%s counts as %q: %t; want %t", c.code, kind, got, want)
			}
		}
	}
}
