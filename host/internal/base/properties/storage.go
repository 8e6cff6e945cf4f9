package properties

import (
	"errors"
	"strings"
)

const (
	roleARN        = "client.assume-role.arn"
	useDefaultKey  = "use the bucket's default encryption"
	useOwnIdentity = "give credentials as properties, or through maintd's environment"
)

// storageGroups follow Iceberg's S3FileIOProperties, AwsProperties, AwsClientProperties,
// GCPProperties and AzureProperties, Hadoop's file systems, which Paimon uses, and PyIceberg.
var storageGroups = []group{
	{kinds: "*/*", anySpelling: true, entries: []entry{
		effective(roleARN, matching(`^arn:[\w-]+:\S+$`, "arn:aws:iam::123456789012:role/NAME")),
		effective("client.assume-role.external-id client.assume-role.region client.assume-role.tags.*", needs(roleARN, nil)),
		effective("client.assume-role.session-name", needs(roleARN, matching(`^[\w+=,.@-]{2,64}$`, "a name of 2 to 64 letters and digits"))),
		effective("client.assume-role.timeout-sec", needs(roleARN, number(900, 43_200))),
		passedOverIf("client.factory s3.client-factory-impl", awsClientFactory),
		passedOver("client.refresh-credentials-* client.legacy-md5-plugin-enabled"),
		passedOverIf("fs.s3.impl fs.s3a.impl fs.s3n.impl fs.gs.impl",
			classes(noJavaCode, "S3AFileSystem", "NativeS3FileSystem", "EmrFileSystem", "GoogleHadoopFileSystem")),
		passedOver("fs.AbstractFileSystem.* fs.s3.impl.disable.cache fs.s3a.impl.disable.cache fs.gs.impl.disable.cache"),
	}},
	{kinds: "*/*", anySpelling: true, prefixes: []string{"s3.", "s3a.", "fs.s3a.", "client.", "fs.s3a.bucket.*."}, entries: s3Entries},
	{kinds: "*/*", anySpelling: true, prefixes: []string{"gcs.", "gs.", "fs.gs."}, entries: gcsEntries},
	{kinds: "*/*", anySpelling: true, prefixes: []string{"adls.", "azure.", "fs.azure."}, entries: azureEntries},
}

var s3Entries = []entry{
	effective("endpoint", endpoint),
	effective("region endpoint.region access-key-id access-key secret-access-key secret-key session-token", nil),
	effective("path-style-access connection.ssl.enabled", boolean),
	effective("sse.type encryption.algorithm server-side-encryption-algorithm",
		only(useDefaultKey, "none", "s3", "kms", "dsse-kms", "AES256", "SSE-S3", "SSE-KMS")).changingData(),
	effective("sse.key encryption.key server-side-encryption.key write.tags.* delete.tags.*", nil),
	effective("acl acl.default", cannedACL).changingData(),
	effective("write.storage-class create.storage.class", only("engines must be able to read a table's files at once",
		"STANDARD", "REDUCED_REDUNDANCY", "STANDARD_IA", "ONEZONE_IA", "INTELLIGENT_TIERING", "GLACIER_IR",
		"EXPRESS_ONEZONE", "OUTPOSTS", "SNOW")).changingData(),
	effective("delete-enabled", deleteEnabled).changingData(),
	effective("remote-signing-enabled", only("have the catalog vend credentials, or give maintd its own", "false")),

	refused("sse.md5 encryption.context encryption.cse.*", useDefaultKey).changingData(),
	refused("create.header.* object.content.encoding", "maintd adds no headers to the files that it writes").changingData(),
	refused("access-points.* accesspoint.arn", "give maintd access to the bucket itself").changingData(),
	refusedIfTrue("accesspoint.required access-grants.enabled requester.pays.enabled anonymous", "give maintd's account direct access to the bucket"),
	refusedIfTrue("endpoint.fips", "name the FIPS endpoint in s3.endpoint"),
	refused("assumed.role.* role-arn role-session-name", "use "+roleARN),
	refused("profile-name", "set AWS_PROFILE in maintd's environment"),
	refused("proxy.* proxy-uri", useProxyVariable),
	refused("security.credential.provider.path delegation.token.binding credentials-provider.* aws.credentials.provider.mapping", useOwnIdentity),
	refused("custom.signers signing-algorithm signer-type signer http.signer.* s3.client.factory.impl", "maintd signs requests with SigV4"),
	passedOverIf("aws.credentials.provider credentials-provider", classes(useOwnIdentity,
		"SimpleAWSCredentialsProvider", "TemporaryAWSCredentialsProvider", "DefaultAWSCredentialsProviderChain", "DefaultCredentialsProvider",
		"EnvironmentVariableCredentialsProvider", "ProfileCredentialsProvider", "IAMInstanceCredentialsProvider",
		"InstanceProfileCredentialsProvider", "ContainerCredentialsProvider", "EC2ContainerCredentialsProviderWrapper",
		"WebIdentityTokenCredentialsProvider", "WebIdentityTokenFileCredentialsProvider")),

	// Java reads the two tag switches only in a Glue catalog, whose group comes first.
	passedOver(`multipart.* staging-dir checksum-enabled chunked-encoding-enabled delete.batch-size delete.num-threads retry.*
		acceleration-enabled dualstack-enabled cross-region-access-enabled use-arn-region-enabled preload-client-enabled
		analytics-accelerator.* crt.* access-grants.fallback-to-iam directory-bucket.list-prefix-as-directory
		session-token-expires-at-ms signer.uri signer.endpoint write.table-tag-enabled write.namespace-tag-enabled`),
	passedOver(`connection.maximum connection.timeout connection.establish.timeout connection.acquisition.timeout
		connection.request.timeout connection.part.upload.timeout connection.idle.time connection.keepalive connection.ttl
		attempts.maximum socket.* threads.* max.total.tasks executor.capacity paging.maximum list.version io.rate.limit
		fast.upload fast.upload.* fast.buffer.size buffer.dir block.size readahead.range prefetch.* vectored.* input.* experimental.*
		multiobjectdelete.enable bulk.delete.page.size bucket.probe directory.* authoritative.path change.detection.* committer.*
		create.performance create.checksum.algorithm checksum.validation etag.checksum.enabled performance.flags select.* audit.*
		ssl.channel.mode user.agent.prefix downgrade.syncable.exceptions classloader.isolation s3express.create.session`),
	passedOver("connect-timeout request-timeout resolve-region retry-strategy-impl force-virtual-addressing"),
}

var gcsEntries = []entry{
	effective("service.host storage.root.url", endpoint),
	effective("oauth2.token auth.service.account.json.keyfile user-project requester.pays.project.id", nil),
	effective("no-auth", boolean),
	effective("auth.type", only(useOwnIdentity, "UNAUTHENTICATED", "APPLICATION_DEFAULT", "COMPUTE_ENGINE", "SERVICE_ACCOUNT_JSON_KEYFILE")),
	refused("encryption.* decryption-key kms-key-name", useDefaultKey).changingData(),
	passedOverIf("auth.service.account.enable", only("set gcs.no-auth", "true")),
	refused("impersonate.* auth.*", useOwnIdentity),
	refused("proxy.*", useProxyVariable),
	refusedIfTrue("requester-pays", "name the project that pays in gcs.user-project"),
	passedOver(`project-id client-lib-token channel.* delete.batch-size analytics-core.* oauth2.token-expires-at oauth2.refresh-credentials-*
		block.size http.* inputstream.* outputstream.* batch.threads max.requests.per.batch list.max.items.per.call glob.algorithm
		performance.cache.* status.parallel.enable implicit.dir.repair.enable application.name.suffix requester.pays.mode
		requester.pays.buckets cache-timeout consistency default-location`),
}

// A name that ends in .* here ends in an account or its host.
var azureEntries = []entry{
	effective("endpoint endpoint.*", endpoint),
	effective("account-name auth.shared-key.account.name auth.shared-key.account.key token tenant-id client-id client-secret", nil),
	refused("token-credential-provider token-credential-provider.* sas.token.provider.* account.keyprovider account.keyprovider.*", useOwnIdentity),
	passedOver("sas-token-expires-at-ms sas-token-expires-at-ms.* sas.expiry.period"),
	effective(`connection-string connection-string.* sas-token sas.* account-key account.key.*
		account.oauth2.client.id account.oauth2.client.id.* account.oauth2.client.secret account.oauth2.client.secret.*
		account.oauth2.client.endpoint account.oauth2.client.endpoint.*`, nil),
	passedOverIf("account.auth.type account.auth.type.*", only(useOwnIdentity, "SharedKey", "OAuth", "SAS")),
	passedOverIf("account.oauth.provider.type account.oauth.provider.type.*",
		classes(useOwnIdentity, "ClientCredsTokenProvider", "MsiTokenProvider", "WorkloadIdentityTokenProvider")),
	refused("encryption.* client-provided-encryption-key*", useDefaultKey).changingData(),
	passedOver(`read.* write.* refresh-credentials-* io.retry.* block.size buffer.dir data.blocks.buffer readaheadqueue.depth
		enable.* list.max.results user.agent.prefix always.use.https account.hns.enabled account.hns.enabled.* account.oauth2.msi.*
		createRemoteFileSystemDuringInitialization`),
}

// CannedACL returns S3's name of an ACL, given that or Hadoop's, or "" if there is none.
func CannedACL(name string) string {
	for _, acl := range cannedACLs {
		if strings.EqualFold(name, acl) || strings.EqualFold(name, strings.ReplaceAll(acl, "-", "")) {
			return acl
		}
	}
	return ""
}

var cannedACLs = []string{
	"private", "public-read", "public-read-write", "authenticated-read", "aws-exec-read", "bucket-owner-read", "bucket-owner-full-control",
}

func cannedACL(c Catalog, value string) error { return oneOf(cannedACLs...)(c, CannedACL(value)) }

func deleteEnabled(c Catalog, value string) error {
	if c.Format == "paimon" && strings.EqualFold(value, "false") {
		return errors.New("cannot be false for Paimon, where a snapshot or a tag counts until its file is gone")
	}
	return boolean(c, value)
}

func awsClientFactory(c Catalog, value string) error {
	if strings.HasSuffix(value, ".AssumeRoleAwsClientFactory") {
		return needs(roleARN, nil)(c, value)
	}
	return classes(noJavaCode, "AssumeRoleAwsClientFactory", "AwsClientFactories$DefaultAwsClientFactory", "DefaultS3FileIOAwsClientFactory")(c, value)
}
