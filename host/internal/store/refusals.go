package store

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"syscall"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/aws/smithy-go"
	"google.golang.org/api/googleapi"
)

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
		return azureRefusal(answer.ErrorCode)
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

func azureRefusal(code string) error {
	switch code {
	case "BlobArchived", "BlobBeingRehydrated":
		return ErrArchived
	case "AuthorizationPermissionMismatch", "AuthorizationFailure",
		"BlobImmutableDueToPolicy", "BlobImmutableDueToLegalHold", "LeaseIdMissing", "SnapshotsPresent":
		return ErrDenied
	default:
		return nil
	}
}
