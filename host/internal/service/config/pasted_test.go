package config

import (
	"os"
	"path/filepath"
	"testing"
)

func TestNoBreakSpacesAndCapitalsAreReadAsMeantButTextStaysAsItIs(t *testing.T) {
	path := filepath.Join(t.TempDir(), "maintd.toml")
	source := "[catalogs.a] # it's\n\u00a0format\u00a0=\u00a0\"Paimon\"\nwarehouse = '/a\u00a0b'\nproperties.user = \"\"\"\"\u00a0\"\"\"\n"
	if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	if a := c.Catalogs["a"]; a.Format != "paimon" || a.Warehouse != "/a\u00a0b" || a.Properties["user"] != "\"\u00a0" {
		t.Errorf("%+v", a)
	}
}
