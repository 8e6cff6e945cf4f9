package store

import (
	"context"
	"errors"
	"net/http"
	"os"
	"strings"
	"time"

	"cloud.google.com/go/storage"
	"github.com/googleapis/gax-go/v2"
	"gocloud.dev/blob"
	"gocloud.dev/blob/gcsblob"
	"golang.org/x/oauth2"
	"google.golang.org/api/option"
	googlehttp "google.golang.org/api/transport/http"
)

type gcsProvider struct {
	handle    *storage.BucketHandle
	transport *http.Transport
}

const gcsTokenKey = "oauth2.token"

func gcsProperties(all properties) properties { return all.under("gcs.", "gs.", "fs.gs.") }

func openGCS(ctx context.Context, name string, all properties, latest latestProperties, tuning tuning) (*bucket, error) {
	p := gcsProperties(all)
	if p.first("encryption-key", "decryption-key") != "" {
		return nil, errors.New("customer-supplied encryption keys (gcs.encryption-key) are not supported; use the bucket's default key")
	}
	auth, err := gcsAuth(p)
	if err != nil {
		return nil, err
	}
	transport := tuning.newTransport()
	var below http.RoundTripper = progressSender(throttled(transport.RoundTrip))
	if latest != nil {
		below = leasedGCSTransport{below, latest}
	}
	authorized, err := googlehttp.NewTransport(ctx, below, auth...)
	if err != nil {
		return nil, err
	}
	// Our transport signs the requests, so the client need not look for credentials.
	options := []option.ClientOption{
		option.WithHTTPClient(&http.Client{Transport: gcsOutageTransport{authorized}}),
		option.WithoutAuthentication(), storage.WithJSONReads(),
	}
	if host := p.first("service.host", "storage.root.url"); host != "" {
		endpoint, err := parseEndpoint("gcs.service.host", host, "https")
		if err != nil {
			return nil, err
		}
		options = append(options, option.WithEndpoint(strings.TrimSuffix(endpoint, "/storage/v1")+"/storage/v1/"))
	}
	client, err := storage.NewClient(ctx, options...)
	if err != nil {
		return nil, err
	}
	// By default it retries reads for ever and plain writes never.
	client.SetRetry(storage.WithPolicy(storage.RetryAlways), storage.WithMaxAttempts(requestAttempts),
		storage.WithBackoff(gax.Backoff{Initial: 250 * time.Millisecond, Multiplier: 3}))
	b, err := gcsblob.OpenBucket(ctx, nil, name, &gcsblob.Options{Client: client})
	if err != nil {
		return nil, err
	}
	return &bucket{b, gcsProvider{client.Bucket(name), transport}}, nil
}

func gcsAuth(p properties) ([]option.ClientOption, error) {
	anonymous, err := p.flag("no-auth", strings.EqualFold(p.first("auth.type"), "unauthenticated"))
	if err != nil {
		return nil, err
	}
	options := []option.ClientOption{option.WithScopes(storage.ScopeReadWrite)}
	if project := p.first("user-project", "requester.pays.project.id"); project != "" {
		options = append(options, option.WithQuotaProject(project))
	}
	token, keyFile := p.first(gcsTokenKey), p.first("auth.service.account.json.keyfile")
	switch {
	case token != "":
		options = append(options, option.WithTokenSource(oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token})))
	case keyFile != "":
		options = append(options, option.WithAuthCredentialsFile(option.ServiceAccount, keyFile))
	case anonymous || os.Getenv("STORAGE_EMULATOR_HOST") != "":
		options = append(options, option.WithoutAuthentication())
	}
	return options, nil
}

func (p gcsProvider) before(key string, ifAbsent bool) func(func(any) bool) error {
	return func(as func(any) bool) error {
		var (
			object **storage.ObjectHandle
			query  *storage.Query
		)
		switch {
		case as(&object):
			*object = p.handle.Object(key)
			if ifAbsent {
				*object = (*object).If(storage.Conditions{DoesNotExist: true})
			}
		case as(&query):
			query.Prefix = key
		}
		return nil
	}
}

// attributes goes around gocloud, which has no hook for this call's key.
func (p gcsProvider) attributes(ctx context.Context, _ *blob.Bucket, key string) (*blob.Attributes, error) {
	object, err := p.handle.Object(key).Attrs(ctx)
	if err != nil {
		return nil, err
	}
	return &blob.Attributes{Size: object.Size, ModTime: object.Updated, Metadata: object.Metadata}, nil
}

func (p gcsProvider) copy(ctx context.Context, from, to string, _ int64, ifAbsent bool) error {
	target := p.handle.Object(to)
	if ifAbsent {
		target = target.If(storage.Conditions{DoesNotExist: true})
	}
	_, err := target.CopierFrom(p.handle.Object(from)).Run(ctx)
	return err
}

func (gcsProvider) listed(object *blob.ListObject) (string, bool) {
	var listed storage.ObjectAttrs
	object.As(&listed)
	if listed.Prefix != "" {
		return listed.Prefix, true
	}
	return listed.Name, false
}

func (gcsProvider) missing(err error) bool { return errors.Is(err, storage.ErrObjectNotExist) }
func (p gcsProvider) release()             { p.transport.CloseIdleConnections() }
