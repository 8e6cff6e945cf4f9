package web

import (
	"errors"
	"net/http"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/service/api"
)

// errorBody is the answer to every request that fails. Its code gives the
// fault.Class, and the HTTP status gives api's errors, so that both survive.
type errorBody struct {
	Error api.Error `json:"error"`
}

var classStatus = map[fault.Class]int{
	fault.Failed:      http.StatusInternalServerError,
	fault.Usage:       http.StatusBadRequest,
	fault.Conflict:    http.StatusConflict,
	fault.Unsupported: http.StatusUnprocessableEntity,
	fault.Partial:     http.StatusInternalServerError,
	fault.Unknown:     http.StatusInternalServerError,
}

// statusError is an error with an HTTP status, on either end of the connection.
type statusError struct {
	status int
	error
}

func (e statusError) Unwrap() error { return e.error }

func (e statusError) Is(target error) bool {
	return target == api.ErrNotFound && e.status == http.StatusNotFound ||
		target == api.ErrBusy && e.status == http.StatusServiceUnavailable
}

func refusef(status int, format string, args ...any) error {
	return statusError{status, fault.Usagef(format, args...)}
}

func statusOf(err error) int {
	switch known, ok := errors.AsType[statusError](err); {
	case ok:
		return known.status
	case errors.Is(err, api.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, api.ErrBusy):
		return http.StatusServiceUnavailable
	default:
		return classStatus[fault.ClassOf(err)]
	}
}

func writeError(w http.ResponseWriter, err error) {
	status := statusOf(err)
	switch status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Bearer realm="maintd"`)
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "5")
	}
	writeJSON(w, status, errorBody{api.Error{Code: fault.ClassOf(err).Code(), Message: err.Error()}})
}

// restoreError undoes writeError.
func restoreError(status int, sent api.Error) error {
	class := fault.Failed
	for candidate := range classStatus {
		if candidate.Code() == sent.Code {
			class = candidate
		}
	}
	return statusError{status, fault.Errorf(class, "%s", sent.Message)}
}
