package managedcatalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"maintd/host/internal/format/paimon/restapi"
)

type object = map[string]any

// refusal is an error that the client is to blame for, or can act on.
type refusal restapi.Refusal

func (r refusal) Error() string { return r.Message }

func refuse(code int, format string, args ...any) error {
	return refusal{Code: code, Message: fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error { return refuse(http.StatusBadRequest, format, args...) }

func notImplemented(format string, args ...any) error {
	return refuse(http.StatusNotImplemented, format, args...)
}

// notFound and alreadyExists give the kind of thing, by which Java picks its exception.
func notFound(kind, name string) error {
	return refusal{
		Code: http.StatusNotFound, ResourceType: kind, ResourceName: name,
		Message: fmt.Sprintf("%s %q does not exist", strings.ToLower(kind), name),
	}
}

func alreadyExists(kind, name string) error {
	return refusal{
		Code: http.StatusConflict, ResourceType: kind, ResourceName: name,
		Message: fmt.Sprintf("%s %q already exists", strings.ToLower(kind), name),
	}
}

func respond(w http.ResponseWriter, reply any, err error) {
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		refused, ok := errors.AsType[refusal](err)
		if !ok {
			refused = refusal{Code: http.StatusInternalServerError, Message: err.Error()}
		}
		w.WriteHeader(refused.Code)
		reply = restapi.Refusal(refused)
	} else if reply == nil {
		reply = object{}
	}
	_ = json.NewEncoder(w).Encode(reply) // the client has gone
}
