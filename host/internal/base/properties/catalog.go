package properties

import (
	"cmp"
	"math"
)

const (
	useProxyVariable = "set HTTPS_PROXY in maintd's environment"
	noJavaCode       = "maintd cannot load Java classes"
)

// hadoopToo is for settings that Java also takes from Hadoop's configuration.
var hadoopToo = []string{"", "hadoop."}

// catalogGroups follow Iceberg's CatalogProperties and the classes of each catalog, and
// Paimon's CatalogOptions and their kin. Of the groups that apply, the first with a key counts.
var catalogGroups = []group{
	{kinds: "*/rest", entries: []entry{
		effective("warehouse", func(c Catalog, value string) error {
			c.Warehouse = cmp.Or(c.Warehouse, value)
			return cmp.Or(noSecret(c, value), sameWarehouse(c, value))
		}),
		effective("token", nil),
		effective("prefix", noSecret),
	}},
	{kinds: "*/rest iceberg/glue paimon/managed", entries: []entry{
		effective("request-timeout", goDuration),
		effective("header.*", nil),
	}},
	{kinds: "iceberg/rest", entries: []entry{
		effective("credential scope audience resource namespace-separator", nil),
		effective("oauth2-server-uri", noSecret),
		effective("rest.auth.type", only("use one of those", "none", "oauth2", "sigv4")),
		effective("rest.sigv4-enabled nested-namespaces", boolean),
		effective("rest.signing-region rest.signing-name rest.access-key-id rest.secret-access-key rest.session-token", nil),
		effective("rest-page-size", number(1, math.MaxInt32)),
		passedOverIf("rest.auth.sigv4.delegate-auth-type", only("give a token or a credential", "oauth2", "none")),
		passedOverIf("scan-planning-mode", only("maintd reads the manifests itself", "client")),
		refused("rest.auth.basic.* gcp.auth.*", "log in with token, credential or SigV4, or set header.Authorization"),
		refused("rest.client.proxy.*", useProxyVariable),
		refused("rest.client.tls.configurer-impl ssl.*", "to trust a private authority, name its certificate in SSL_CERT_FILE"),
		refused("urn:ietf:params:oauth:token-type:*", "maintd exchanges no tokens; give token or credential"),
		passedOver(`token-expires-in-ms token-refresh-enabled token-exchange-enabled auth.session-timeout-ms
			snapshot-loading-mode rest-metrics-reporting-enabled view-endpoints-supported rest-scan-planning.* rest-table-cache.*
			rest.client.max-retries rest.client.max-connections rest.client.connections-per-route rest.client.user-agent
			rest.client.connection-timeout-ms rest.client.socket-timeout-ms signer.uri signer.endpoint`),
	}},
	{kinds: "paimon/rest paimon/managed", entries: []entry{
		effective("token.provider", only("use a bearer token", "bear", "bearer")),
		effective("data-token.enabled", boolean),
		refused("dlf.*", "use a bearer token"),
		passedOver("io-cache.*"),
	}},
	{kinds: "iceberg/glue", entries: []entry{
		effective("glue.id glue.region glue.access-key-id glue.secret-access-key glue.session-token", nil),
		effective("glue.endpoint", endpoint),
		effective("glue.skip-archive", boolean),
		refusedIfTrue("glue.lakeformation-enabled", "give maintd direct access to the tables' files"),
		refusedIfTrue("s3.write.table-tag-enabled s3.write.namespace-tag-enabled", "maintd writes the tags of s3.write.tags.NAME"),
		refused("glue.profile-name", "set AWS_PROFILE in maintd's environment"),
		passedOver("glue.account-id glue.skip-name-validation glue.max-retries glue.retry-mode"),
	}},
	{kinds: "iceberg/glue iceberg/filesystem", entries: []entry{
		refused("lock-impl lock.table", "writers that rely on a lock manager could overwrite a commit made without their lock"),
	}},
	{kinds: "iceberg/sql", entries: []entry{effective("catalog-name", nil)}},
	{kinds: "paimon/sql", entries: []entry{effective("catalog-key", nil)}},
	{kinds: "paimon/sql paimon/hive", entries: []entry{
		effective("lock.enabled", boolean),
		effective("lock.type", noSecret),
		effective("lock-acquire-timeout", duration),
	}},
	{kinds: "paimon/filesystem", entries: []entry{
		refusedIfTrue("lock.enabled", "maintd takes the lock of a sql or hive catalog only"),
		refused("lock.type", "maintd takes the lock of a sql or hive catalog only"),
	}},
	{kinds: "*/hive", prefixes: hadoopToo, entries: []entry{effective("metastore.catalog.default", noSecret)}},
	// Hive 3 dropped "hive." from the names, and reads both.
	{kinds: "*/hive", prefixes: []string{"hive.metastore.", "metastore.", "hadoop.hive.metastore.", "hadoop.metastore."}, entries: []entry{
		effective("client.socket.timeout", secondsOrDuration),
		refusedIfTrue("sasl.enabled", "maintd speaks plain Thrift, without Kerberos"),
		refusedIfTrue("use.SSL thrift.framed.transport.enabled thrift.compact.protocol.enabled", "maintd speaks plain Thrift"),
		passedOverIf("client.auth.mode authentication", only("maintd speaks plain Thrift", "NOSASL", "NONE")),
		passedOverIf("client.transport.mode client.thrift.transport.mode", only("maintd speaks plain Thrift", "binary")),
		passedOverIf("client.class", classes(noJavaCode, "HiveMetaStoreClient")),
		passedOverIf("execute.setugi", only("maintd always says which user it acts as", "true")),
		passedOverIf("uris thrift.uris", sameURI),
		passedOver(`warehouse.dir warehouse.external.dir connect.retries failure.retries client.connect.retry.delay
			client.connection.timeout client.socket.lifetime client.capability.check client.cache.* batch.retrieve.*
			uri.selection thrift.uri.selection schema.verification`),
	}},
	{kinds: "iceberg/hive", prefixes: hadoopToo, entries: []entry{
		effective("iceberg.hive.lock-timeout-ms iceberg.hive.table-property-max-size", number(0, math.MaxInt32)),
		effective("iceberg.engine.hive.lock-enabled", boolean),
	}},
	{kinds: "*/*", prefixes: hadoopToo, entries: []entry{
		passedOver(`iceberg.hive.lock-timeout-ms iceberg.hive.lock-check-* iceberg.hive.lock-creation-*
			iceberg.hive.lock-heartbeat-interval-ms iceberg.hive.table-level-lock-evict-ms iceberg.hive.client-pool-size
			iceberg.hive.keep.stats iceberg.engine.hive.enabled`),
	}},
	{kinds: "*/*", entries: []entry{
		passedOverIf("type metastore catalog-type catalog-impl", sameType),
		passedOverIf("uri", sameURI),
		passedOverIf("warehouse", sameWarehouse),
		passedOverIf("io-impl", classes(noJavaCode, "ResolvingFileIO", "HadoopFileIO", "S3FileIO", "GCSFileIO", "ADLSFileIO")),
		refused("hive-conf-dir hadoop-conf-dir",
			"maintd reads no XML files, so copy their settings here, above all metastore.catalog.default and those of the storage"),
		refused("encryption.kms-type encryption.kms-impl kms.* azure.keyvault.*", "maintd cannot read or write encrypted tables"),
		refused("security.kerberos.*", "maintd cannot log in with Kerberos"),
		refused("http-client.proxy-endpoint", useProxyVariable),
		// These shape new tables and views, which maintd does not create through a client.
		passedOver(`table-default.* table-override.* view-default.* view-override.* table.type unique-table-location
			location-in-properties sync-all-properties alter-table-cascade hive.skip-update-stats`),
		passedOver(`cache-enabled cache.* io.manifest.cache-enabled io.manifest.cache.* local-cache.* file-io.allow-cache
			clients client-pool-size client.pool.cache.eviction-interval-ms client-pool-cache-keys client-pool-cache.*
			http-client.* metrics-reporter-impl py-io-impl retryable_status_codes init_catalog_tables pool_pre_ping echo`),
		passedOver(`app-id app-name user token default-database default-namespace defaultDatabase property-version use-nullable-query-schema
			case-sensitive allow-upper-case format-table.enabled catalog-options-table.enabled resolving-file-io.enabled
			list-all-tables suppress-permission-error disable-create-table-in-default-db`),
		passedOver(`lock-acquire-timeout lock-check-max-sleep lock-key-max-length lock.heartbeat-* lock.acquire-*`),
	}},
	// The server decides races here, and Java takes no lock either.
	{kinds: "paimon/rest paimon/managed", entries: []entry{passedOver("lock.enabled lock.type")}},
}
