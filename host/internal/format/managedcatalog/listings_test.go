package managedcatalog

import "testing"

func TestViewsAndFunctionsAreListedAsNone(t *testing.T) {
	f := newFixture(t, "table")
	for path, key := range map[string]string{
		"/views": "views", "/view-details": "viewDetails", "/functions": "functions", "/function-details": "functionDetails",
	} {
		f.same(f.want(200, "GET "+dbPath+path, ""), `{"`+key+`":[]}`)
		f.want(404, "GET /databases/absent"+path, "")
	}
	f.same(f.want(200, "GET /views", ""), `{"views":[]}`)
	f.same(f.want(200, "GET /functions", ""), `{"functions":[]}`)
	f.want(501, "POST "+dbPath+"/views", "{}")
}
