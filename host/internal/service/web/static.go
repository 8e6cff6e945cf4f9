package web

import (
	"embed"
	"net/http"
	"path"
)

//go:embed dashboard
var dashboard embed.FS

// The system's own table of types is not asked: a wrong one would stop the modules.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// dashboardRoutes serves the dashboard's files. They hold no data, so they need
// no token, and the page can ask for it.
func dashboardRoutes() []route {
	file := func(at, name string) route {
		return route{method: http.MethodGet, path: at, open: true, handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", contentTypes[path.Ext(name)])
			http.ServeFileFS(w, r, dashboard, "dashboard/"+name)
		})}
	}
	all := []route{file("/{$}", "index.html")}
	entries, _ := dashboard.ReadDir("dashboard") // embedded, so it is there
	for _, entry := range entries {
		if name := entry.Name(); name != "index.html" {
			all = append(all, file("/dashboard/"+name, name))
		}
	}
	return all
}
