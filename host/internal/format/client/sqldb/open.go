package sqldb

import (
	"cmp"
	"database/sql"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"maintd/host/internal/base/fault"
)

const (
	connectTimeout = 30 * time.Second
	maxConnections = 8
	// maxIdle is below the time after which servers and proxies drop a connection.
	maxIdle = time.Minute
)

// Open prepares a pool without connecting. Properties named jdbc.X are the
// driver's option X, and beat those in the URI.
func Open(uri string, properties map[string]string) (*DB, error) {
	if err := CheckURI(uri, properties); err != nil {
		return nil, err
	}
	db, err := open(strings.TrimPrefix(uri, "jdbc:"), properties)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(maxConnections)
	db.SetConnMaxIdleTime(maxIdle)
	return db, nil
}

func open(uri string, properties map[string]string) (*DB, error) {
	switch scheme, rest, _ := strings.Cut(uri, ":"); scheme {
	case "sqlite":
		return openSQLite(rest)
	case "postgres", "postgresql":
		config, err := postgresConfig(uri, properties)
		if err != nil {
			return nil, err
		}
		return &DB{stdlib.OpenDB(*config), Postgres}, nil
	case "mysql", "mariadb":
		config, err := mysqlConfig(uri, properties)
		if err != nil {
			return nil, err
		}
		connector, err := mysql.NewConnector(config)
		if err != nil {
			return nil, err
		}
		return &DB{sql.OpenDB(connector), MySQL}, nil
	default:
		return nil, fault.Usagef("a sql catalog needs a uri such as sqlite:/data/catalog.db, postgres://host/database or mysql://host/database")
	}
}

func openSQLite(name string) (*DB, error) {
	name, _, _ = strings.Cut(strings.TrimPrefix(name, "file:"), "?")
	file, err := filepath.Abs(name)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(file); err != nil || info.IsDir() {
		return nil, fault.Usagef("there is no SQLite database at %s; check the catalog's uri", file)
	}
	dsn := url.URL{Scheme: "file", Path: file, RawQuery: "mode=rw&_pragma=busy_timeout(10000)"}
	db, err := sql.Open("sqlite", dsn.String())
	return &DB{db, SQLite}, err
}

// malformed stands in for a parser's error, whose text could show the password.
func malformed(scheme string) error {
	return fault.Usagef("the uri is not of the form %s://user:password@host:port/database?option=value, or an option has a bad value; "+
		"give a password with special characters as the property jdbc.password", scheme)
}

// parseServer returns a URI's parts, and its options together with the properties'.
func parseServer(uri string, properties map[string]string) (*url.URL, url.Values, bool) {
	u, err := url.Parse(uri)
	// A password with a bare /, ? or # would pass for a host or a database, and show in errors.
	if err != nil || u.Opaque != "" || u.Fragment != "" || strings.Contains(u.EscapedPath(), "@") {
		return nil, nil, false
	}
	options, err := url.ParseQuery(u.RawQuery)
	if err != nil || u.Path == "" && strings.Contains(u.RawQuery, "@") {
		return nil, nil, false
	}
	for key, value := range properties {
		if option, ok := strings.CutPrefix(key, "jdbc."); ok {
			options.Set(option, value)
		}
	}
	return u, options, !namesHoldOptions(u, options)
}

// libpqNames are the options that JDBC spells differently.
var libpqNames = map[string]string{
	"currentSchema": "search_path", "ApplicationName": "application_name", "connectTimeout": "connect_timeout",
}

// javaOnlyOptions are those that look like libpq's and are not.
var javaOnlyOptions = []string{"ssl", "stringtype", "sslfactory", "schema-version", "init-catalog-tables", "strict-mode"}

func postgresConfig(uri string, properties map[string]string) (*pgx.ConnConfig, error) {
	u, options, ok := parseServer(uri, properties)
	if !ok {
		return nil, malformed("postgres")
	}
	if options.Has("ssl") && options.Get("ssl") != "false" && !options.Has("sslmode") {
		options.Set("sslmode", "verify-full")
	}
	if target := options.Get("targetServerType"); target == "primary" || target == "master" {
		options.Set("target_session_attrs", "read-write")
	}
	kept := url.Values{}
	for name, values := range options {
		name = cmp.Or(libpqNames[name], name)
		// The rest tune the Java driver or catalog, and the server would refuse them.
		if name == "TimeZone" || name == strings.ToLower(name) && !slices.Contains(javaOnlyOptions, name) {
			kept[name] = values
		}
	}
	u.RawQuery = strings.ReplaceAll(kept.Encode(), "+", "%20")
	config, err := pgx.ParseConfig(u.String())
	if err != nil {
		return nil, malformed("postgres")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	return config, nil
}

// mysqlTLS maps the sslMode of MySQL's and of MariaDB's Java driver.
var mysqlTLS = map[string]string{
	"disabled": "false", "disable": "false", "preferred": "preferred", "required": "skip-verify", "trust": "skip-verify",
	"verify_ca": "true", "verify-ca": "true", "verify_identity": "true", "verify-full": "true",
}

func mysqlConfig(uri string, properties map[string]string) (*mysql.Config, error) {
	u, options, ok := parseServer(uri, properties)
	if !ok || u.Hostname() == "" || strings.Contains(u.Host, ",") || len(u.Path) < 2 {
		return nil, malformed("mysql")
	}
	config := mysql.NewConfig()
	config.Net, config.Addr = "tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "3306"))
	config.DBName, config.Timeout, config.Logger = u.Path[1:], connectTimeout, &mysql.NopLogger{}
	// The driver's COMMIT and ROLLBACK heed no context.
	config.ReadTimeout, config.WriteTimeout = StatementTimeout, StatementTimeout
	// A server may default to transactions that stay open.
	config.Params = map[string]string{"autocommit": "1"}
	password, _ := u.User.Password()
	config.User = cmp.Or(options.Get("user"), u.User.Username())
	config.Passwd = cmp.Or(options.Get("password"), password)

	mode := strings.ToLower(options.Get("sslMode"))
	switch {
	case mode != "":
	case strings.EqualFold(options.Get("useSSL"), "false"):
		mode = "disabled"
	case strings.EqualFold(options.Get("verifyServerCertificate"), "true"):
		mode = "verify_ca"
	case strings.EqualFold(options.Get("requireSSL"), "true"):
		mode = "required"
	default:
		mode = "preferred"
	}
	config.TLSConfig, ok = mysqlTLS[mode]
	if !ok {
		return nil, fault.Usagef("sslMode %q is not one of DISABLED, PREFERRED, REQUIRED, VERIFY_CA, VERIFY_IDENTITY", mode)
	}
	return config, nil
}
