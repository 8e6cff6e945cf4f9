package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"regexp"
	"strings"
	"syscall"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/aws/smithy-go"
	"google.golang.org/api/googleapi"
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

// IsPassing reports whether an error is a store's, and one that a later attempt may not meet.
func IsPassing(err error) bool {
	_, isFailure := errors.AsType[*failure](err)
	return isFailure && !errors.Is(err, ErrNotFound) && !errors.Is(err, ErrDenied)
}

// Operations return these once they are sure, so that fail can tell them from an SDK's similar errors.
var (
	errMissing = errors.New("no such file")
	errExists  = errors.New("the file already exists")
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
	case errors.Is(err, errExists):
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
	for _, secret := range s.leases.active.Load().secrets {
		text = strings.ReplaceAll(text, secret, "[redacted]")
	}
	text = signaturePattern.ReplaceAllString(text, "$1=[redacted]")
	text = wrapperPattern.ReplaceAllString(text, "")
	if strings.Contains(text, "PermanentRedirect") || strings.Contains(text, "StatusCode: 301") {
		text += "; set s3.region to the bucket's region"
	}
	return strings.Join(strings.Fields(text), " ")
}

// Answers of a storage service that is working, which a retry does not change.
var (
	// ErrDenied is a call that a permission, a lock or a retention period forbids.
	ErrDenied = fs.ErrPermission
	// ErrArchived is the ErrDenied of a file whose bytes are in an archive class.
	ErrArchived = fmt.Errorf("the file is in an archive class: %w", ErrDenied)
	// ErrNoSpace is a full disk or an exhausted quota.
	ErrNoSpace = errors.New("no space is left")
)

// refusalOf returns which of these errors a service's answer is, or nil. Credentials
// that are wrong or have expired are none of them, as they say nothing about one file.
func refusalOf(err error) error {
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		return s3Refusal(answer)
	}
	if answer, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return azureRefusals[answer.ErrorCode]
	}
	if answer, ok := errors.AsType[*googleapi.Error](err); ok && answer.Code == http.StatusForbidden {
		return ErrDenied
	}
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return ErrNoSpace
	case errors.Is(err, fs.ErrPermission):
		return ErrDenied
	default:
		return nil
	}
}

func s3Refusal(answer smithy.APIError) error {
	switch answer.ErrorCode() {
	case "InvalidObjectState", "ObjectNotInActiveTierError":
		return ErrArchived
	case "AccessDenied", "Forbidden", "ObjectLocked": // The answer to a HEAD has only its status.
		return ErrDenied
	case "XMinioStorageFull", "XMinioAdminBucketQuotaExceeded", "QuotaExceeded":
		return ErrNoSpace
	}
	// MinIO reports an object lock as a plain InvalidRequest.
	if strings.Contains(answer.ErrorMessage(), "WORM protected") {
		return ErrDenied
	}
	return nil
}

var azureRefusals = map[string]error{
	"BlobArchived": ErrArchived, "BlobBeingRehydrated": ErrArchived,
	"AuthorizationPermissionMismatch": ErrDenied, "AuthorizationFailure": ErrDenied,
	"BlobImmutableDueToPolicy": ErrDenied, "BlobImmutableDueToLegalHold": ErrDenied,
	"LeaseIdMissing": ErrDenied, "SnapshotsPresent": ErrDenied,
}
