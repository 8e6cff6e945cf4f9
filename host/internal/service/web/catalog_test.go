package web

import (
	"net/http"
	"testing"
)

func TestACatalogWithoutATokenAnswersNoWebPage(t *testing.T) {
	server, err := ListenCatalog("own", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), Settings{Address: "127.0.0.1:0"})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	for _, c := range []struct {
		host, origin string
		want         int
	}{{"localhost", "", 200}, {"pages.example", "", 403}, {"localhost", "https://pages.example", 403}} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL(), nil)
		request.Host = c.host
		request.Header.Set("Origin", c.origin)
		reply, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		_ = reply.Body.Close()
		if reply.StatusCode != c.want {
			t.Errorf("%+v: got %d", c, reply.StatusCode)
		}
	}
}
