package config

import (
	"strings"

	"maintd/host/internal/base/properties"
	"maintd/host/internal/base/text"
	"maintd/host/internal/format/client/sqldb"
)

// checkAddresses refuses a credential where messages would show it.
func checkAddresses(s *section, c Catalog) {
	if text.HoldsSecret(c.Warehouse) {
		s.problem("warehouse", "must have no credential in it; give that under properties, such as adls.sas-token or s3.secret-access-key")
	}
	if c.Type != "sql" && c.Type != "managed" {
		// A server's address has no options, so one is likely a credential under another name.
		if text.HoldsSecret(c.URI) || strings.ContainsAny(c.URI, "?;&") {
			s.problem("uri", "must have no options and no credential in it; give those under properties")
		}
		return
	}
	err := sqldb.CheckURI(c.URI, c.Properties)
	if err == nil {
		err = properties.CheckURIOptions(c.URI)
	}
	if err != nil {
		s.problem("uri", "%v", err)
	}
}

// checkProperties returns those that are passed over.
func checkProperties(s *section, c Catalog) []string {
	passedOver, problems := properties.Check(properties.Catalog{
		Format: c.Format, Type: c.Type, URI: c.URI, Warehouse: c.Warehouse, Properties: c.Properties,
	})
	for _, problem := range problems {
		// A whole "key=value" may have been pasted as the key.
		key, _, _ := strings.Cut(problem.Key, "=")
		s.problem(key, "%s", problem.Reason)
	}
	return passedOver
}
