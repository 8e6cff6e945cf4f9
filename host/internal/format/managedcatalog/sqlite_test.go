//go:build !servers

package managedcatalog

import "testing"

func newDatabase(t *testing.T) (uri string, properties map[string]string) {
	return "sqlite:" + t.TempDir() + "/catalog.db", nil
}
