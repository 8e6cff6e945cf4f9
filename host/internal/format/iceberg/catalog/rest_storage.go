package catalog

import (
	"context"
	"maps"
	"strconv"
	"strings"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/properties"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/store"
)

const remoteSigning = "s3.remote-signing-enabled"

// storeFor reaches a table's files with what the server says about storage.
func (c *restCatalog) storeFor(name restName, loaded *loadedTable) (store.Store, error) {
	if !c.configuresStorage && !store.HasStorageProperties(loaded.Config) && len(loaded.Credentials) == 0 {
		return c.settings.Store, nil
	}
	if err := loaded.checkProperties(); err != nil {
		return nil, err
	}
	all := meta.Properties(maps.Clone(c.properties))
	maps.Copy(all, loaded.Config)
	hasKeys := all["s3.access-key-id"] != "" || len(loaded.Credentials) > 0
	if all.Bool(remoteSigning, false) && !hasKeys && meta.Properties(c.settings.Properties).Bool(remoteSigning, true) {
		return nil, fault.Unsupportedf("catalog %q offers remote signing, which is not supported; have it vend credentials, "+
			"or set its property %s to false to use maintd's own", c.settings.Name, remoteSigning)
	}
	// Every server can load a table, whereas the call for credentials alone is optional.
	return store.NewLeased(c.properties, loaded.lease(), func(ctx context.Context) (store.Lease, error) {
		loaded, err := c.load(ctx, name, loadAccess)
		if err != nil {
			return store.Lease{}, err
		}
		return loaded.lease(), loaded.checkProperties()
	}), nil
}

func (t *loadedTable) checkProperties() error {
	served := []map[string]string{t.Config}
	for _, credential := range t.Credentials {
		served = append(served, credential.Config)
	}
	return properties.CheckServed("iceberg", served...)
}

func (t *loadedTable) lease() store.Lease {
	lease := store.Lease{Properties: t.Config, ByPrefix: map[string]map[string]string{}, Expires: earliestExpiry(time.Time{}, t.Config)}
	for _, credential := range t.Credentials {
		lease.ByPrefix[credential.Prefix] = credential.Config
		lease.Expires = earliestExpiry(lease.Expires, credential.Config)
	}
	return lease
}

// earliestExpiry knows s3.session-token-expires-at-ms, gcs.oauth2.token-expires-at,
// adls.sas-token-expires-at-ms.ACCOUNT and expiration-time, all in milliseconds.
func earliestExpiry(earliest time.Time, config map[string]string) time.Time {
	for key, value := range config {
		ms, err := strconv.ParseInt(value, 10, 64)
		isExpiry := strings.Contains(key, "token-expires-at") || key == "expiration-time"
		if isExpiry && err == nil && ms > 0 && (earliest.IsZero() || ms < earliest.UnixMilli()) {
			earliest = time.UnixMilli(ms)
		}
	}
	return earliest
}
