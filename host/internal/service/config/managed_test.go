package config

import (
	"path/filepath"
	"strings"
	"testing"
)

const managed = `
daemon.token = "steer"
[catalogs.own]
format = "paimon"
type = "managed"
warehouse = "lake"
`

func TestAManagedCatalogIsKeptBesideTheFileByDefault(t *testing.T) {
	c, err := load(t, managed)
	if err != nil {
		t.Fatal(err)
	}
	if got := c.Catalogs["own"].URI; got != "sqlite:"+filepath.Join(filepath.Dir(c.Path), "own.catalog.db") || len(c.Served()) != 0 {
		t.Errorf("got %s, and %d served", got, len(c.Served()))
	}
}

func TestAManagedCatalogIsNotLeftOpen(t *testing.T) {
	for line, want := range map[string]string{
		`token = "steer"`:             "give the catalog its own",
		`listen = "0.0.0.0:7656"`:     "set token",
		`tls_cert = "cert.pem"`:       "go together",
		`uri = "sqlite:.maintd/c.db"`: "under state_dir",
	} {
		if _, err := load(t, managed+line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", line, err, want)
		}
	}
}
