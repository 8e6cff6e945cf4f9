package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
)

type azureSettings struct {
	container, account, endpoint string
	azureCredentials
}

// azureCredentials are in order of preference. With none, the SDK's own chain applies.
type azureCredentials struct {
	connectionString, sasToken, accountKey, bearerToken string
	tenantID, clientID, clientSecret                    string
}

var (
	// A location can come from table metadata, so it must not be able to send our credentials anywhere else.
	azureHost      = regexp.MustCompile(`^[a-z0-9]+\.blob\.(core\.(windows\.net|usgovcloudapi\.net|chinacloudapi\.cn)|fabric\.microsoft\.com)$`)
	tenantInOAuth2 = regexp.MustCompile(`/([^/]+)/oauth2/`)
)

func newAzureSettings(authority string, all properties) (s azureSettings, err error) {
	p := all.under("adls.", "azure.", "fs.azure.")
	name, host, _ := strings.Cut(strings.ToLower(authority), "@")
	configured := cmp.Or(p.first("auth.shared-key.account.name", "account-name"), os.Getenv("AZURE_STORAGE_ACCOUNT"))
	account, domain, _ := strings.Cut(cmp.Or(host, configured), ".")
	_, domain, _ = strings.Cut(cmp.Or(domain, "blob.core.windows.net"), ".")
	blobHost, dfsHost := account+".blob."+domain, account+".dfs."+domain
	forAccount := func(key string) string {
		return p.first(key+"."+dfsHost, key+"."+blobHost, key+"."+account, key)
	}

	s = azureSettings{container: name, account: account, endpoint: forAccount("endpoint")}
	s.azureCredentials = azureCredentials{
		sasToken:     cmp.Or(forAccount("sas-token"), forAccount("sas.fixed.token"), p.first("sas."+name+"."+blobHost)),
		accountKey:   cmp.Or(forAccount("account.key"), p.first("auth.shared-key.account.key")),
		bearerToken:  p.first("token"),
		tenantID:     p.first("tenant-id"),
		clientID:     cmp.Or(p.first("client-id"), forAccount("account.oauth2.client.id")),
		clientSecret: cmp.Or(p.first("client-secret"), forAccount("account.oauth2.client.secret")),
	}
	if match := tenantInOAuth2.FindStringSubmatch(forAccount("account.oauth2.client.endpoint")); match != nil {
		s.tenantID = cmp.Or(s.tenantID, match[1])
	}
	// Java Iceberg keeps a plain URL under this key, PyIceberg a true connection string.
	if text := forAccount("connection-string"); strings.HasPrefix(text, "http") {
		var sas string
		s.endpoint, sas, _ = strings.Cut(strings.Replace(text, ".dfs.", ".blob.", 1), "?")
		s.sasToken = cmp.Or(s.sasToken, sas)
	} else {
		s.connectionString = text
	}
	if s.azureCredentials == (azureCredentials{}) {
		s.azureCredentials = azureCredentialsFromEnv(account)
	}

	switch {
	case s.connectionString != "":
		// It names the account, and would silently put that in place of the location's.
		if host != "" && !namesAccount(s.connectionString, account) {
			return s, fmt.Errorf("the Azure connection string is not for account %q", account)
		}
	case s.endpoint != "":
		s.endpoint, err = parseEndpoint("adls.endpoint", s.endpoint, "https")
	case account == "":
		err = errors.New("no Azure account: write abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/, or set adls.account-name")
	case azureHost.MatchString(blobHost):
		s.endpoint = "https://" + blobHost
	default:
		err = fmt.Errorf("%s is not an Azure storage host; to use it, set adls.endpoint", blobHost)
	}
	return s, err
}

func azureCredentialsFromEnv(account string) (c azureCredentials) {
	if owner := os.Getenv("AZURE_STORAGE_ACCOUNT"); owner == "" || owner == account {
		c.sasToken, c.accountKey = os.Getenv("AZURE_STORAGE_SAS_TOKEN"), os.Getenv("AZURE_STORAGE_KEY")
	}
	if text := os.Getenv("AZURE_STORAGE_CONNECTION_STRING"); account == "" || namesAccount(text, account) {
		c.connectionString = text
	}
	return c
}

func namesAccount(connectionString, account string) bool {
	return strings.Contains(connectionString+";", "AccountName="+account+";") || strings.Contains(connectionString, "://"+account+".")
}

func (s azureSettings) newClient(options *container.ClientOptions) (*container.Client, error) {
	address := s.endpoint + "/" + s.container
	var (
		credential azcore.TokenCredential
		err        error
	)
	switch {
	case s.connectionString != "":
		return container.NewClientFromConnectionString(s.connectionString, s.container, options)
	case s.sasToken != "":
		return container.NewClientWithNoCredential(address+"?"+strings.TrimPrefix(s.sasToken, "?"), options)
	case s.accountKey != "":
		key, err := container.NewSharedKeyCredential(s.account, s.accountKey)
		if err != nil {
			return nil, err
		}
		return container.NewClientWithSharedKeyCredential(address, key, options)
	case s.bearerToken != "":
		credential = fixedToken(s.bearerToken)
	case s.clientSecret != "":
		credential, err = azidentity.NewClientSecretCredential(s.tenantID, s.clientID, s.clientSecret, nil)
	case s.clientID != "" && s.clientID != os.Getenv("AZURE_CLIENT_ID"):
		err = errors.New("the property adls.client-id needs adls.client-secret; for a managed identity, set AZURE_CLIENT_ID instead")
	default:
		credential, err = azidentity.NewDefaultAzureCredential(nil)
	}
	if err != nil {
		return nil, err
	}
	return container.NewClient(address, credential, options)
}

type fixedToken string

func (t fixedToken) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: string(t), ExpiresOn: time.Now().Add(time.Hour)}, nil
}
