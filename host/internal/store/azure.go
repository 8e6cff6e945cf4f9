package store

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"gocloud.dev/blob"
	"gocloud.dev/blob/azureblob"
)

// folderMarker is the metadata on the empty blob that stands for a directory.
const folderMarker = "hdi_isfolder"

type azureProvider struct {
	transport *http.Transport
	client    *container.Client
	sas       *leasedSAS
}

func openAzure(ctx context.Context, authority string, p properties, latest latestProperties, tuning tuning) (*bucket, error) {
	settings, err := newAzureSettings(authority, p)
	if err != nil {
		return nil, err
	}
	transport, correction := tuning.newTransport(), &correctionPolicy{}
	if latest != nil && settings.connectionString == "" && settings.sasToken != "" {
		correction.sas = &leasedSAS{authority, settings.sasToken, latest}
	}
	options := &container.ClientOptions{}
	options.Transport = &http.Client{Transport: progressSender(throttled(transport.RoundTrip))}
	options.Retry.MaxRetries = requestAttempts - 1
	options.PerCallPolicies = []policy.Policy{azureOutagePolicy{}, correction}
	client, err := settings.newClient(options)
	if err != nil {
		return nil, err
	}
	if correction.container, err = url.Parse(client.URL()); err != nil {
		return nil, errors.New("the Azure endpoint or SAS token is not valid in a URL")
	}
	b, err := azureblob.OpenBucket(ctx, client, nil)
	if err != nil {
		return nil, err
	}
	return &bucket{b, azureProvider{transport, client, correction.sas}}, nil
}

// correctionPolicy restores the literal key of a request before it is signed, and checks listings.
type correctionPolicy struct {
	container *url.URL
	sas       *leasedSAS // nil unless a catalog renews the token
}

func (p *correctionPolicy) Do(request *policy.Request) (*http.Response, error) {
	raw := request.Raw()
	if p.sas != nil {
		if err := p.sas.apply(raw); err != nil {
			return nil, err
		}
	}
	if raw.URL.Query().Get("comp") == "list" {
		response, err := request.Next()
		// The SDK would decode an empty reply as a listing of nothing.
		if err == nil && response.StatusCode == http.StatusOK && !strings.Contains(response.Header.Get("Content-Type"), "xml") {
			_ = response.Body.Close()
			return nil, errors.New("the reply is not an Azure listing; check adls.endpoint")
		}
		return response, err
	}
	if key, ok := raw.Context().Value(literalKey{}).(string); ok {
		raw.URL.Path = p.container.Path + "/" + key
		raw.URL.RawPath = p.container.EscapedPath() + "/" + url.PathEscape(key)
	}
	return request.Next()
}

func (azureProvider) before(key string, _ bool) func(func(any) bool) error {
	return func(as func(any) bool) error {
		var list *container.ListBlobsHierarchyOptions
		if as(&list) {
			list.Prefix = &key
			list.Include.Metadata = true
		}
		return nil
	}
}

func (azureProvider) attributes(ctx context.Context, b *blob.Bucket, key string) (*blob.Attributes, error) {
	attributes, err := b.Attributes(ctx, key)
	if err == nil && strings.EqualFold(attributes.Metadata[folderMarker], "true") {
		return nil, errMissing
	}
	return attributes, err
}

func (azureProvider) listed(object *blob.ListObject) (string, bool) {
	var prefix container.BlobPrefix
	if object.As(&prefix) {
		return *prefix.Name, true
	}
	var item container.BlobItem
	object.As(&item)
	for key, value := range item.Metadata {
		if strings.EqualFold(key, folderMarker) && value != nil && strings.EqualFold(*value, "true") {
			return *item.Name, true
		}
	}
	return *item.Name, false
}

func (azureProvider) missing(err error) bool { return bloberror.HasCode(err, bloberror.BlobNotFound) }
func (p azureProvider) release()             { p.transport.CloseIdleConnections() }
