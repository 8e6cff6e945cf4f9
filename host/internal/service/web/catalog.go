package web

import (
	"net/http"
	"net/url"
)

// ListenCatalog serves a managed catalog on an address of its own. The handler
// checks the token. Without one, no web page may reach it.
func ListenCatalog(name string, handler http.Handler, settings Settings) (*Server, error) {
	section := "[catalogs." + name + "]"
	return listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fromPage := r.Header.Get("Origin") != "" || r.Header.Get("Sec-Fetch-Site") != ""
		if settings.Token == "" && (fromPage || !isLoopback((&url.URL{Host: r.Host}).Hostname())) {
			http.Error(w, "without a token the catalog answers no browser, and only to localhost and loopback addresses; set token under "+section, http.StatusForbidden)
			return
		}
		handler.ServeHTTP(w, r)
	}), settings, section)
}
