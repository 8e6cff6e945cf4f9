package properties

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"maintd/host/internal/base/text"
)

var (
	postgresOptions = group{entries: []entry{
		effective(`user password host port dbname options passfile service servicefile timezone TimeZone ssl sslcert sslkey sslrootcert
			sslpassword sslsni sslnegotiation krbsrvname krbspn currentSchema ApplicationName`, nil),
		effective("sslmode", oneOf("disable", "allow", "prefer", "require", "verify-ca", "verify-full")),
		effective("connectTimeout", number(0, 86_400)),
		effective("targetServerType", only("maintd must write", "primary", "master", "any")),
		passedOverIf("sslfactory", classes(noJavaCode, "NonValidatingFactory", "DefaultJavaSSLFactory", "LibPQFactory")),
	}}
	mysqlOptions = group{entries: []entry{
		effective("user password", nil),
		effective("sslMode", oneOf("DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY", "disable", "trust", "verify-ca", "verify-full")),
		effective("useSSL requireSSL verifyServerCertificate", boolean),
		refused("trustCertificateKeyStore* trustStore serverSslCert", "to trust a private authority, name its certificate in SSL_CERT_FILE"),
		refused("clientCertificateKeyStore* keyStore", "log in with a password"),
		refused("sessionVariables initSql", "set that for maintd's account in the server"),
	}}
	anyDriversOptions = group{entries: []entry{
		refused("socketFactory sslhostnameverifier sslpasswordcallback authenticationPluginClassName", noJavaCode),
		refusedIfTrue("readOnly", "maintd must write; to change nothing, use --dry-run"),
		// SQLite has no login.
		passedOver("user password schema-version init-catalog-tables strict-mode stringtype"),
	}}
)

func driverOptions(uri string) (options group, isPostgres bool) {
	switch scheme, _, _ := strings.Cut(strings.TrimPrefix(uri, "jdbc:"), ":"); scheme {
	case "postgres", "postgresql":
		return postgresOptions, true
	case "mysql", "mariadb":
		return mysqlOptions, false
	default:
		return group{}, false
	}
}

// classifyDriverOption passes over an option that it does not know, unless that looks like a
// slip for one that takes effect. The Java drivers have hundreds for their own tuning.
func classifyDriverOption(uri, option string) (entry, error) {
	own, isPostgres := driverOptions(uri)
	for _, g := range []group{own, anyDriversOptions} {
		if found, ok := g.find(option); ok {
			return found, nil
		}
	}
	// PostgreSQL gets the others in lower case as settings, and itself refuses those that it lacks.
	isSetting := isPostgres && option == strings.ToLower(option)
	for _, e := range own.entries {
		for name := range strings.FieldsSeq(e.names) {
			if e.takesEffect && text.IsSlipOf(option, name) && (!isSetting || !strings.Contains(option, "_")) {
				return entry{}, fmt.Errorf("unknown option of the driver; the nearest known one is %q", name)
			}
		}
	}
	return entry{takesEffect: isSetting}, nil
}

// CheckURIOptions is Check for the options in a database's URI. It lists none, since a
// password with a bare & would pass for one.
func CheckURIOptions(uri string) error {
	_, query, _ := strings.Cut(uri, "?")
	options, _ := url.ParseQuery(query) // a malformed URI is refused when it is opened
	for _, option := range slices.Sorted(maps.Keys(options)) {
		found, err := classifyDriverOption(uri, option)
		if err != nil {
			return err
		}
		if value := options.Get(option); found.check != nil && value != "" {
			if err := found.check(Catalog{}, value); err != nil {
				return fmt.Errorf("its option %s %w", option, err)
			}
		}
	}
	return nil
}
