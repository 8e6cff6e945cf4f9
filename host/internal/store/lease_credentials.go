package store

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// These put the latest leased credentials into each request, as each SDK allows.

func leasedS3Credentials(bucketName string, latest latestProperties) aws.CredentialsProviderFunc {
	return func(ctx context.Context) (aws.Credentials, error) {
		p, err := latest(ctx)
		if err != nil {
			return aws.Credentials{}, err
		}
		s, err := newS3Settings(bucketName, p)
		return aws.Credentials{AccessKeyID: s.accessKey, SecretAccessKey: s.secretKey, SessionToken: s.sessionToken}, err
	}
}

// leasedGCSTransport sits below the transport that authorizes, and replaces its token.
type leasedGCSTransport struct {
	http.RoundTripper
	latest latestProperties
}

func (t leasedGCSTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	p, err := t.latest(request.Context())
	if err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	if token := gcsProperties(p).first(gcsTokenKey); token != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return t.RoundTripper.RoundTrip(request)
}

// leasedSAS replaces the SAS token with which an Azure client was made.
type leasedSAS struct {
	authority, first string
	latest           latestProperties
}

func (l *leasedSAS) apply(request *http.Request) error {
	p, err := l.latest(request.Context())
	if err != nil {
		return err
	}
	s, err := newAzureSettings(l.authority, p)
	if err != nil || s.sasToken == l.first {
		return err
	}
	query := request.URL.Query()
	old, _ := url.ParseQuery(strings.TrimPrefix(l.first, "?")) // the client was made with it
	for key := range old {
		query.Del(key)
	}
	request.URL.RawQuery = strings.TrimPrefix(strings.ReplaceAll(query.Encode(), "+", "%20")+"&"+strings.TrimPrefix(s.sasToken, "?"), "&")
	return nil
}
