package properties

import (
	"fmt"
	"strings"
	"testing"

	"maintd/host/internal/base/fault"
)

func parse(pairs string) map[string]string {
	given := map[string]string{}
	for pair := range strings.FieldsSeq(pairs) {
		key, value, _ := strings.Cut(pair, "=")
		given[key] = value
	}
	return given
}

// catalog takes FORMAT/TYPE, and then a URI if there is one.
func catalog(kind, pairs string) Catalog {
	kind, uri, _ := strings.Cut(kind, " ")
	format, catalogType, _ := strings.Cut(kind, "/")
	return Catalog{Format: format, Type: catalogType, URI: uri, Warehouse: "s3://lake/w", Properties: parse(pairs)}
}

func TestPropertiesThatTakeEffectAreNotListed(t *testing.T) {
	for kind, pairs := range map[string]string{
		"iceberg/filesystem": `s3.endpoint=h:9000 s3.path-style-access=True s3.acl=bucket-owner-full-control s3.write.tags.Cost-Center=1
			s3.write.storage-class=intelligent_tiering s3.delete-enabled=false s3.delete.tags.gone=yes client.region=r
			client.assume-role.arn=arn:aws:iam::1:role/r client.assume-role.timeout-sec=900 client.assume-role.tags.a=b`,
		"paimon/filesystem": `hadoop.fs.s3a.access.key=a fs.s3a.bucket.my.lake.secret.key=s fs.s3a.acl.default=BucketOwnerFullControl
			gcs.oauth2.token=t fs.gs.auth.service.account.json.keyfile=/k fs.azure.account.key.a.dfs.core.windows.net=k
			adls.sas-token.a=s fs.azure.sas.c.a.blob.core.windows.net=s adls.account-key=k adls.connection-string=c adls.client-id=i`,
		"iceberg/rest":                      "credential=a:b scope=s oauth2-server-uri=https://h/t header.X-Iceberg-Access-Delegation= s3.remote-signing-enabled=false",
		"paimon/rest":                       "token=t token.provider=bear data-token.enabled=true request-timeout=30s",
		"iceberg/glue":                      "glue.id=1 glue.skip-archive=false client.access-key-id=a",
		"iceberg/hive":                      "hadoop.metastore.catalog.default=spark hive.metastore.client.socket.timeout=60 iceberg.hive.lock-timeout-ms=0",
		"paimon/sql jdbc:postgresql://h/db": "jdbc.user=u jdbc.search_path=s jdbc.sslmode=require catalog-key=k lock.enabled=false",
		"iceberg/sql mysql://h/db":          "jdbc.password=p jdbc.sslMode=REQUIRED catalog-name=n",
	} {
		if passedOver, problems := Check(catalog(kind, pairs)); len(passedOver)+len(problems) > 0 {
			t.Errorf("%s: passed over %v and refused %v, want all to take effect", kind, passedOver, problems)
		}
	}
}

func TestPropertiesThatOnlyTuneAClientArePassedOver(t *testing.T) {
	for kind, pairs := range map[string]string{
		"iceberg/rest http://h": `type=rest catalog-impl=org.apache.iceberg.rest.RESTCatalog uri=http://h cache-enabled=false
			io-impl=org.apache.iceberg.aws.s3.S3FileIO http-client.apache.max-connections=9 s3.multipart.num-threads=2 table-default.a=b`,
		"paimon/hive": `type=paimon metastore=hive warehouse=s3://lake/w/ hive.metastore.sasl.enabled=false lock-check-max-sleep=1s
			hadoop.fs.s3a.connection.maximum=9 fs.s3a.aws.credentials.provider=org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider`,
		"iceberg/sql postgres://h/db": "type=jdbc jdbc.prepareThreshold=0 jdbc.schema-version=V1 clients=2",
	} {
		c := catalog(kind, pairs)
		if passedOver, problems := Check(c); len(passedOver) != len(c.Properties) {
			t.Errorf("%s: passed over %v and refused %v, want all passed over", kind, passedOver, problems)
		}
	}
}

func TestOtherPropertiesAreRefusedByName(t *testing.T) {
	for _, c := range []struct{ kind, pairs, want string }{
		{"iceberg/rest", "s3.delete-enable=false", `nearest known one is "s3.delete-enabled"`},
		{"iceberg/hive", "hive.metastore.catalog.default=x", `nearest known one is "metastore.catalog.default"`},
		{"iceberg/rest", "metastore.catalog.default=x", "does not apply"},
		{"paimon/sql", "catalog-name=x", "does not apply"},
		{"paimon/hive", "jdbc.user=x", "does not apply"},
		{"paimon/sql mysql://h/db", "jdbc.sslmode=require", `"sslMode"`},
		{"paimon/sql postgres://h/db", "jdbc.pasword=hunter2", `"password"`},
		{"paimon/sql mysql://h/db", "jdbc.trustCertificateKeyStoreUrl=x", "SSL_CERT_FILE"},
		{"paimon/filesystem", "metastore=hive", "another kind of catalog"},
		{"iceberg/rest", "catalog-impl=org.apache.iceberg.nessie.NessieCatalog", "another kind of catalog"},
		{"paimon/filesystem", "warehouse=s3://other", "differs"},
		{"paimon/filesystem", "lock.enabled=true", "sql or hive"},
		{"paimon/hive", "hive-conf-dir=/etc/hive", "metastore.catalog.default"},
		{"paimon/hive", "hadoop.hive.metastore.sasl.enabled=true", "Kerberos"},
		{"iceberg/hive", "metastore.use.SSL=true", "plain Thrift"},
		{"iceberg/glue", "lock-impl=DynamoDbLockManager", "lock manager"},
		{"iceberg/glue", "glue.lakeformation-enabled=true", "direct access"},
		{"iceberg/glue", "s3.write.table-tag-enabled=true", "s3.write.tags"},
		{"iceberg/glue", "glue.skip-archive=no", "true, false"},
		{"iceberg/rest", "io-impl=com.example.EncryptingFileIO", "Java classes"},
		{"iceberg/rest", "s3.acl=everyone", "bucket-owner-full-control"},
		{"iceberg/rest", "s3.write.storage-class=DEEP_ARCHIVE", "at once"},
		{"iceberg/rest", "s3.endpoint=http://u:hunter2@h", "no credentials"},
		{"iceberg/rest", "oauth2-server-uri=https://h/t;client_secret=hunter2", "no credential"},
		{"iceberg/rest", "rest-page-size=0", "from 1"},
		{"iceberg/rest", "client.assume-role.external-id=x", "needs the property client.assume-role.arn"},
		{"iceberg/rest", "client.factory=org.apache.iceberg.aws.AssumeRoleAwsClientFactory", "needs the property"},
		{"iceberg/rest", "s3.delete-enabled=false s3.delete.enabled=true", "another spelling"},
		{"paimon/filesystem", "fs.s3a.bucket.lake.assumed.role.sts.endpoint=h", "client.assume-role.arn"},
		{"paimon/filesystem", "s3.delete-enabled=false", "Paimon"},
		{"iceberg/filesystem", "gcs.impersonate.service-account=x", "not supported"},
		{"iceberg/filesystem", "fs.azure.sas.token.provider.type=x", "not supported"},
	} {
		_, problems := Check(catalog(c.kind, c.pairs))
		if len(problems) != 1 || !strings.Contains(problems[0].Reason, c.want) || strings.Contains(fmt.Sprint(problems), "hunter2") {
			t.Errorf("%s with %s: got %v, want one problem that says %q and shows no secret", c.kind, c.pairs, problems, c.want)
		}
	}
}

func TestAServersPropertiesAreRefusedOnlyIfTheyWouldChangeData(t *testing.T) {
	harmless := "vendor.flag=1 s3.future=1 io-impl=com.example.FileIO s3.signer=S3V4RestSigner s3.remote-signing-enabled=true s3.acl=private uri=http://h"
	if err := CheckServed("iceberg", parse(harmless)); err != nil {
		t.Errorf("got %v, want them passed over", err)
	}
	for _, pair := range []string{"s3.sse.type=custom", "s3.write.storage-class=GLACIER", "s3.access-points.b=arn", "gcs.kms-key-name=k"} {
		key, _, _ := strings.Cut(pair, "=")
		if err := CheckServed("iceberg", nil, parse(pair)); fault.ClassOf(err) != fault.Unsupported || !strings.Contains(err.Error(), key) {
			t.Errorf("%s: got %v, want it refused by name", pair, err)
		}
	}
}
