package sqldb

import (
	"maps"
	"strings"
	"testing"

	"maintd/host/internal/base/fault"
)

func TestPostgresTakesJDBCsSpellings(t *testing.T) {
	config, err := postgresConfig("postgresql://127.0.0.1:6543/lake?user=a&password=old&currentSchema=s&prepareThreshold=0&ssl=true",
		map[string]string{"jdbc.password": "p @/?#+", "jdbc.ApplicationName": "app", "token": "other"})
	if err != nil {
		t.Fatal(err)
	}
	if config.User != "a" || config.Password != "p @/?#+" || config.Port != 6543 || config.Database != "lake" ||
		config.TLSConfig == nil || config.TLSConfig.InsecureSkipVerify || len(config.Fallbacks) > 0 ||
		!maps.Equal(config.RuntimeParams, map[string]string{"search_path": "s", "application_name": "app"}) {
		t.Errorf("%+v", config.Config)
	}
}

func TestMySQLTakesJDBCsSpellings(t *testing.T) {
	for options, tls := range map[string]string{
		"serverTimezone=UTC": "preferred", "useSSL=false": "false", "requireSSL=true": "skip-verify", "sslMode=VERIFY_IDENTITY": "true",
	} {
		config, err := mysqlConfig("mysql://a:p%2Fq@127.0.0.1/lake?"+options, map[string]string{"jdbc.user": "b"})
		if err != nil || config.User != "b" || config.Passwd != "p/q" || config.Addr != "127.0.0.1:3306" || config.DBName != "lake" || config.TLSConfig != tls {
			t.Errorf("%s: %+v, %v", options, config, err)
		}
	}
}

func TestABadURIDoesNotShowItsPassword(t *testing.T) {
	for _, scheme := range []string{"postgres", "jdbc:mysql", "jdbc:oracle"} {
		for _, rest := range []string{"u:s3cret@127.0.0.1:port/db", "u:1/s3cret@127.0.0.1/db", "u:1?s3cret@127.0.0.1/db", "u:1#s3cret@127.0.0.1/db", "127.0.0.1/db?password=s3cret%"} {
			if _, err := Open(scheme+"://"+rest, nil); err == nil || fault.ClassOf(err) != fault.Usage || strings.Contains(err.Error(), "s3cret") {
				t.Errorf("%s://%s: %v", scheme, rest, err)
			}
		}
	}
}
