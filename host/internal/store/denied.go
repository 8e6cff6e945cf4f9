package store

import (
	"errors"
	"io/fs"
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/aws/smithy-go"
	"google.golang.org/api/googleapi"
)

// isDenial reports whether the account lacks a permission. On S3 and Azure a key that
// is wrong or has expired gets 403 too, but with another code.
func isDenial(err error) bool {
	if reply, ok := errors.AsType[smithy.APIError](err); ok {
		return reply.ErrorCode() == "AccessDenied"
	}
	if reply, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return reply.ErrorCode == "AuthorizationPermissionMismatch" || reply.ErrorCode == "AuthorizationFailure"
	}
	if reply, ok := errors.AsType[*googleapi.Error](err); ok {
		return reply.Code == http.StatusForbidden
	}
	return errors.Is(err, fs.ErrPermission)
}
