package paimon

import (
	"context"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/client/hive"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// folderNamesLifetime keeps a daemon from listing the metastore for each commit.
const folderNamesLifetime = 10 * time.Minute

// folderNames has the names that a metastore gives each folder.
type folderNames struct {
	at       time.Time
	byFolder map[string][]table.Identifier
}

// refuseSecondName refuses a folder that the metastore has under two names. Its lock goes
// by the name, so ours would not hold back a writer that uses the other.
func (c *hiveCatalog) refuseSecondName(ctx context.Context, location string) error {
	known := c.names.Load()
	if known == nil || time.Since(known.at) > folderNamesLifetime {
		known = &folderNames{at: time.Now(), byFolder: map[string][]table.Identifier{}}
		_, err := table.Denials(c.client.EachTable(ctx, table.AllNamespaces, func(t *hive.Table) {
			if location := hiveLocation(t); location != "" {
				folder := store.Canonical(location)
				known.byFolder[folder] = append(known.byFolder[folder], table.Identifier{Database: t.DbName, Table: t.TableName})
			}
		}))
		if err != nil {
			return err
		}
		c.names.Store(known)
	}
	if names := known.byFolder[store.Canonical(location)]; len(names) > 1 {
		return fault.Unsupportedf("the metastore has %s as %q, and each name has a lock of its own, so a writer could overwrite our commit; "+
			"keep one name, and take the others out of the metastore without their files", location, names)
	}
	return nil
}
