package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAMisplacedSecretIsRefusedAndNotShown(t *testing.T) {
	const (
		sql        = "[catalogs.a]\nformat = 'iceberg'\ntype = 'sql'\n"
		rest       = "[catalogs.a]\nformat = 'iceberg'\ntype = 'rest'\n"
		filesystem = "[catalogs.a]\nformat = 'iceberg'\n"
	)
	for _, source := range []string{
		sql + "uri = 'jdbc:postgresql://h/db;user=u;password=hunter2'",
		sql + "uri = 'jdbc:postgresql://h/db&user=u&password=hunter2'",
		sql + "uri = 'jdbc:postgresql://h;password=hunter2/db'",
		sql + "uri = 'jdbc:postgresql://h/db?user=u;password=hunter2'",
		sql + "uri = 'jdbc:postgresql://h/db?user=u?password=hunter2'",
		sql + "uri = 'jdbc:postgresql://h/db?user=u,password=hunter2'",
		sql + "uri = 'jdbc:postgresql://h/db?user=u%26password%3Dhunter2'",
		sql + "uri = 'jdbc:postgresql://h/db%3Fpassword%3Dhunter2'",
		sql + "uri = 'jdbc:postgresql://h/db?password:hunter2'",
		sql + "uri = 'postgres://u;pwd=hunter2@h/db'",
		sql + "uri = 'postgres:///u:hunter2'",
		sql + "uri = 'jdbc:mysql://h/db;password=hunter2'",
		sql + "uri = 'jdbc:mysql://(host=h,password=hunter2)/db'",
		sql + "uri = 'jdbc:sqlite:/c.db;password=hunter2'",
		sql + "uri = 'postgres://h/db'\nproperties.jdbc.user = 'u;password=hunter2'",
		rest + "uri = 'https://h/api;jsessionid=hunter2'",
		rest + "uri = 'https://u:hunter2@h/api'",
		rest + "uri = 'https://h'\nwarehouse = 'abfss://c@a.dfs.core.windows.net/w?sv=1&sig=hunter2'",
		rest + "uri = 'https://h'\nproperties.token = 'ab${hunter2}'",
		"[catalogs.a]\nformat = 'paimon'\ntype = 'hive'\nuri = 'thrift://h;password=hunter2'",
		"[catalogs.a]\nformat = 'paimon'\ntype = 'managed'\nwarehouse = 'w'\nuri = 'sqlite:c.db?password=hunter2'",
		filesystem + "warehouse = 'abfss://c@a.dfs.core.windows.net/w?sig=hunter2'",
		filesystem + "warehouse = 'wasbs:c@a/w/?SIG=hunter2'",
		filesystem + "warehouse = 's3a://id:ab/hunter2@lake/w'",
		filesystem + "warehouse = 'w'\ntype = 'postgres://u:hunter2@h/db'",
		filesystem + "warehouse = 'w'\nproperties.'s3.secret-key=hunter2' = ''",
		"[cluster]\naddress = 'hunter2@h:7233'",
		"[cluster]\naddress = 'h:7233?api_key=hunter2'",
		"[daemon]\nlisten = 'http://u:hunter2@h:1'",
		"[daemon]\ntoken = hunter2",
		"[daemon]\ntoken = 1hunter2",
		"[daemon]\ntoken = 'a'hunter2'",
		"[daemon]\ntoken = \"hunter2\\q\"",
		"[daemon]\ntoken = 313373133731337313373133731337",
		"[daemon]\ntoken = 031337",
	} {
		path := filepath.Join(t.TempDir(), "maintd.toml")
		if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := Load(path)
		if err == nil {
			t.Errorf("%q was accepted", source)
		} else if message := strings.ReplaceAll(err.Error(), path, ""); strings.Contains(message, "hunter") || strings.Contains(message, "31337") {
			t.Errorf("%q: the error shows the secret: %v", source, err)
		}
	}
}

func TestCredentialsInTheirPlaceAreAccepted(t *testing.T) {
	for _, uri := range []string{
		"jdbc:postgresql://h/db?user=u&password=a%3Bb=c&prepareThreshold=0&ssl",
		"postgres://u:p%40;=@h1:5432,h2:5432/db?options=-c%20search_path=s",
		"jdbc:mysql://u:p@[::1]:3306/db?serverTimezone=UTC&useSSL=false",
	} {
		path := filepath.Join(t.TempDir(), "maintd.toml")
		source := "[catalogs.a]\nformat = 'paimon'\ntype = 'sql'\nwarehouse = 'abfss://c@a.dfs.core.windows.net/key=1/a?b'\nuri = '" + uri + "'"
		if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(path); err != nil {
			t.Errorf("%s: %v", uri, err)
		}
	}
}
