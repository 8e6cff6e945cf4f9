package store

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
)

// failure is every error that a Store returns. It hides its cause: a missing
// credentials file is an fs.ErrNotExist too, and must not pass for a missing
// table file.
type failure struct {
	message string
	kind    error // ErrNotFound, ErrExists, one of refusalOf's, a context's error, or nil
}

func (f *failure) Error() string { return f.message }
func (f *failure) Unwrap() error { return f.kind }

// What the operations return once they are sure, for fail to tell from lookalikes.
var (
	errMissing = errors.New("no such file")
	errTaken   = errors.New("the file already exists")
)

var (
	signaturePattern = regexp.MustCompile(`(?i)\b(sig|signature|access_token|upload_id|AccountKey)=[^&;\s"]+`)
	wrapperPattern   = regexp.MustCompile(`blob (\(key "(\\.|[^"\\])*"\) )?\(code=\w+\): `)
)

// fail describes a failed operation, or returns nil if there was no error.
func (s *blobStore) fail(ctx context.Context, verb, location string, err error) error {
	if err == nil {
		return nil
	}
	var kind error
	switch {
	case errors.Is(err, errMissing):
		kind = ErrNotFound
	case errors.Is(err, errTaken):
		kind = ErrExists
	default:
		kind = cmp.Or(refusalOf(err), ctx.Err())
	}
	return &failure{verb + " " + location + ": " + s.describe(err), kind}
}

// describe puts an SDK's error on one line, without secrets.
func (s *blobStore) describe(err error) string {
	text := err.Error()
	if response, ok := errors.AsType[*azcore.ResponseError](err); ok && response.RawResponse != nil {
		// Azure's own text is a page long and quotes the request.
		text = strings.Replace(text, response.Error(), response.RawResponse.Status+" "+response.ErrorCode, 1)
	}
	for _, secret := range s.leases.term.Load().secrets {
		text = strings.ReplaceAll(text, secret, "[redacted]")
	}
	text = signaturePattern.ReplaceAllString(text, "$1=[redacted]")
	text = wrapperPattern.ReplaceAllString(text, "")
	if strings.Contains(text, "PermanentRedirect") || strings.Contains(text, "StatusCode: 301") {
		text += "; set s3.region to the bucket's region"
	}
	return strings.Join(strings.Fields(text), " ")
}
