package store

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"maintd/host/internal/base/stall"
)

// An SDK repeats a failed request for some seconds. The hooks here repeat it for as
// long as the job waits for an outage. They work on single requests, so an upload
// goes on with the part that failed.

// outageError returns an error for stall.Outage if a request's status or failure shows
// an outage, and otherwise nil. It never quotes a URL, which may hold a token.
func outageError(status int, err error) error {
	if stall.IsOutageStatus(status) {
		return stall.Unavailable(fmt.Errorf("the store answered %d %s", status, http.StatusText(status)))
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return stall.Unavailable(failure)
	}
	if stall.IsConnectionFailure(err) {
		return stall.Unavailable(errors.New("the connection to the store broke"))
	}
	return nil
}

// resend sends a request until the reply shows no outage, or the job waits no longer.
func resend(ctx context.Context, send func() (*http.Response, error), rewind func() error) (*http.Response, error) {
	var outage stall.Outage
	for {
		response, err := send()
		status := 0
		if response != nil {
			status = response.StatusCode
		}
		if !outage.Wait(ctx, outageError(status, err)) || rewind() != nil {
			return response, err
		}
		if response != nil {
			_ = response.Body.Close()
		}
	}
}

func retryS3Outage(
	ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler,
) (middleware.FinalizeOutput, middleware.Metadata, error) {
	request := in.Request.(*smithyhttp.Request)
	var outage stall.Outage
	for {
		out, metadata, err := next.HandleFinalize(ctx, middleware.FinalizeInput{Request: request.Clone()})
		status := 0
		if reply, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
			status = reply.HTTPStatusCode()
		}
		if !outage.Wait(ctx, outageError(status, err)) || request.RewindStream() != nil {
			return out, metadata, err
		}
	}
}

type azureOutagePolicy struct{}

func (azureOutagePolicy) Do(request *policy.Request) (*http.Response, error) {
	return resend(request.Raw().Context(), request.Next, request.RewindBody)
}

// gcsOutageTransport stands above the transport that signs, as a token may expire meanwhile.
type gcsOutageTransport struct{ next http.RoundTripper }

func (t gcsOutageTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if hasBody(request) && request.GetBody == nil {
		return t.next.RoundTrip(request)
	}
	send := func() (*http.Response, error) { return t.next.RoundTrip(request) }
	return resend(request.Context(), send, func() (err error) {
		if hasBody(request) {
			request = request.Clone(request.Context())
			request.Body, err = request.GetBody()
		}
		return err
	})
}
