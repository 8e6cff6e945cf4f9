package httpapi

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"

	"maintd/host/internal/base/stall"
)

const (
	maxMessageRunes = 500
	// statusTokenExpired is Iceberg's AuthenticationTimeout.
	statusTokenExpired = 419
	// statusClientGone is how some proxies say that they stopped waiting.
	statusClientGone = 499
)

// Error is a request that failed.
type Error struct {
	// Status is 0 if there was no complete reply.
	Status int
	// Kind is the service's own word: an exception's name, or a Paimon resource type.
	Kind string

	request, message, remedy string
	retryAfter               time.Duration
	mayHaveActed, permanent  bool
	timedOut                 bool
	cancelled                error
}

func (e *Error) Error() string {
	text := e.request + ":"
	if e.Status >= http.StatusMultipleChoices {
		text += fmt.Sprintf(" %d %s:", e.Status, cmp.Or(e.Kind, http.StatusText(e.Status)))
	}
	text = strings.TrimSuffix(text+" "+e.message, ": ")
	if e.remedy != "" {
		text += "; " + e.remedy
	}
	return text
}

func (e *Error) Unwrap() error { return e.cancelled }

// Refusal returns the status and the kind of a failed request, or zero values.
func Refusal(err error) (status int, kind string) {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Status, e.Kind
	}
	return 0, ""
}

// HasStatus reports whether a request failed with the given status.
func HasStatus(err error, status int) bool {
	got, _ := Refusal(err)
	return got == status
}

// MayHaveActed reports whether a failed request may have taken effect, or may yet.
func MayHaveActed(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.mayHaveActed
}

func (e *Error) unauthorized() bool {
	return e.Status == http.StatusUnauthorized || e.Status == statusTokenExpired
}

// IsOutage implements stall.Symptom.
func (e *Error) IsOutage() bool {
	if e.Status == 0 {
		return !e.permanent && e.cancelled == nil
	}
	return stall.IsOutageStatus(e.Status) || e.Kind == "ThrottlingException" // AWS sends it with 400
}

// RetryAfter implements stall.Delayer.
func (e *Error) RetryAfter() time.Duration { return e.retryAfter }

// Timeout reports whether the request ran into request-timeout.
func (e *Error) Timeout() bool { return e.timedOut }

// broken describes a request without a complete reply.
func (e *Error) broken(ctx context.Context, err error, connected bool) *Error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	e.message, e.mayHaveActed = cmp.Or(context.Cause(ctx), err).Error(), connected
	e.timedOut = errors.Is(ctx.Err(), context.DeadlineExceeded)
	_, e.permanent = errors.AsType[*tls.CertificateVerificationError](err)
	if e.permanent {
		e.remedy = "to trust a private authority, name its certificate in SSL_CERT_FILE"
	} else if errors.Is(ctx.Err(), context.Canceled) {
		e.cancelled = ctx.Err()
	} else if !connected {
		e.remedy = "check the address, and that the service is up"
	}
	return e
}

// refused describes a reply that is not a success.
func (e *Error) refused(response *http.Response, body []byte) *Error {
	e.Status = response.StatusCode
	e.Kind, e.message = readRefusal(body)
	if e.Kind == "" {
		e.Kind, _, _ = strings.Cut(response.Header.Get("X-Amzn-Errortype"), ":")
	}
	definite := e.Status/100 == 4 && e.Status != http.StatusRequestTimeout && e.Status != statusClientGone
	e.mayHaveActed = !definite && e.Status != http.StatusNotImplemented

	after := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(after, 10, 31); err == nil {
		e.retryAfter = time.Duration(seconds) * time.Second
	} else if when, err := http.ParseTime(after); err == nil {
		e.retryAfter = time.Until(when)
	}
	switch target, err := response.Location(); {
	case e.Status/100 == 3 && err == nil:
		e.message = "the service redirects to " + target.Scheme + "://" + target.Host
		e.remedy = "credentials never follow a redirect, so configure the final address"
	case e.unauthorized():
		e.remedy = "check the credentials in the catalog's properties"
	case e.Status == http.StatusForbidden:
		e.remedy = "grant this to the account that maintd uses"
	case e.retryAfter > longestPause:
		e.remedy = fmt.Sprintf("the service asks to try again in %s", e.retryAfter.Round(time.Second))
	}
	return e
}

// readRefusal knows the error bodies of Iceberg, Paimon, OAuth2 and AWS. Any other
// is left out, as a proxy's page may quote the request.
func readRefusal(body []byte) (kind, message string) {
	var flat struct {
		Error        json.RawMessage `json:"error"`
		Description  string          `json:"error_description"`
		Message      string          `json:"message"`
		ResourceType string          `json:"resourceType"`
		AWSType      string          `json:"__type"`
	}
	var nested struct{ Type, Message string }
	_ = json.Unmarshal(body, &flat)
	_ = json.Unmarshal(flat.Error, &nested)
	_ = json.Unmarshal(flat.Error, &kind)
	awsType := flat.AWSType[strings.LastIndexByte(flat.AWSType, '#')+1:]
	return cmp.Or(nested.Type, kind, flat.ResourceType, awsType), cmp.Or(nested.Message, flat.Description, flat.Message)
}

// redact makes the service's words safe to print.
func (e *Error) redact(secrets []string) {
	const shortest = 4 // blanking "1" would only garble the message
	for _, text := range []*string{&e.Kind, &e.message} {
		for _, secret := range secrets {
			if len(secret) >= shortest {
				*text = strings.ReplaceAll(*text, secret, "[redacted]")
			}
		}
		*text = strings.Join(strings.FieldsFunc(*text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
		if runes := []rune(*text); len(runes) > maxMessageRunes {
			*text = string(runes[:maxMessageRunes]) + "…"
		}
	}
}
