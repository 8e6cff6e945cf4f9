package store

import (
	"context"
	"fmt"
	"maps"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"maintd/host/internal/base/awsrole"
)

const (
	// assumedLifetime is for credentials that do not say when they expire.
	assumedLifetime = 10 * time.Minute
	// renewalPause keeps a catalog from being asked on every request.
	renewalPause = time.Second
)

// Lease is the storage properties that a catalog hands out for one table.
type Lease struct {
	Properties map[string]string
	// ByPrefix holds further ones for the locations that begin with a key. Only the
	// longest such key counts.
	ByPrefix map[string]map[string]string
	Expires  time.Time // zero if unknown
}

// NewLeased is New with a lease on top of the catalog's properties. It renews the
// lease when half of its time has passed, and even a file that is being written
// goes on with the new credentials. It need not be closed.
func NewLeased(catalogProperties map[string]string, first Lease, renew func(context.Context) (Lease, error)) Store {
	h := &leaseHolder{own: newProperties(catalogProperties), renew: renew}
	h.activate(first)
	usual := tuning{syncFile: (*os.File).Sync, stallTimeout: time.Minute, copyPartSize: 512 << 20}
	return &blobStore{leases: h, tuning: usual, buckets: map[scopedBucket]*bucket{}}
}

var (
	storageKey    = regexp.MustCompile(`^(?:(s3a?|fs\.s3a|client)|(gc?s|fs\.gs)|(adls|azure|fs\.azure))\.`)
	credentialKey = regexp.MustCompile(`access\.key|secret|token|\.sas\.|account\.key|keyfile`)
)

// HasStorageProperties reports whether any of the properties is about storage.
func HasStorageProperties(given map[string]string) bool {
	for key := range given {
		if storageKey.MatchString(canonicalKey(key)) {
			return true
		}
	}
	return false
}

// credentialFor returns the service for which a property is a credential, if it is one.
func credentialFor(key, value string) (service, bool) {
	match := storageKey.FindStringSubmatch(key)
	// An Azure connection string can be a mere URL.
	connection := strings.Contains(key, "connection.string") && !strings.HasPrefix(value, "http")
	switch {
	case match == nil || isTag(key) || !connection && !credentialKey.MatchString(key):
		return 0, false
	case match[1] != "":
		return serviceS3, true
	case match[2] != "":
		return serviceGCS, true
	default:
		return serviceAzure, true
	}
}

// overlay returns p with top's properties over it. It takes a service's credentials from one side
// only: they have many spellings, and a mixture of both sides' would not work.
func (p properties) overlay(top properties) properties {
	replaced := map[service]bool{}
	for key, value := range top {
		if service, ok := credentialFor(key, value); ok {
			replaced[service] = true
		}
	}
	merged := maps.Clone(p)
	maps.DeleteFunc(merged, func(key, value string) bool {
		service, ok := credentialFor(key, value)
		return ok && replaced[service]
	})
	maps.Copy(merged, top)
	if replaced[serviceS3] {
		// Keys that a catalog hands out are those of the right role already.
		maps.DeleteFunc(merged, func(key, _ string) bool { return strings.HasPrefix(key, awsrole.Prefix) })
	}
	return merged
}

// activeLease is the properties that are in force until the next renewal.
type activeLease struct {
	byPrefix         map[string]properties // the empty prefix is always there
	secrets          []string
	renewAt, expires time.Time
}

// scope returns the longest prefix that has properties for a location.
func (t *activeLease) scope(location string) (longest string) {
	location = comparablePrefix(location)
	for prefix := range t.byPrefix {
		if len(prefix) > len(longest) && strings.HasPrefix(location, prefix) {
			longest = prefix
		}
	}
	return longest
}

func comparablePrefix(location string) string {
	for _, alias := range []string{"s3a", "s3n"} {
		if rest, ok := strings.CutPrefix(location, alias); ok {
			return "s3" + rest
		}
	}
	return location
}

// leaseHolder has a store's properties. Without renew they never change.
type leaseHolder struct {
	own   properties
	renew func(context.Context) (Lease, error)

	renewing sync.Mutex
	active   atomic.Pointer[activeLease]
}

func (h *leaseHolder) activate(lease Lease) {
	now, common := time.Now(), h.own.overlay(newProperties(lease.Properties))
	t := &activeLease{byPrefix: map[string]properties{"": common}, expires: lease.Expires}
	for prefix, given := range lease.ByPrefix {
		t.byPrefix[comparablePrefix(prefix)] = common.overlay(newProperties(given))
	}
	for _, p := range t.byPrefix {
		t.secrets = append(t.secrets, p.secrets()...)
	}
	life := assumedLifetime
	if !lease.Expires.IsZero() {
		life = lease.Expires.Sub(now)
	}
	t.renewAt = now.Add(max(life/2, renewalPause))
	h.active.Store(t)
}

// current renews the lease if that is due. While the old one lasts, nobody waits for
// another's renewal, and one that fails does no harm.
func (h *leaseHolder) current(ctx context.Context) (*activeLease, error) {
	t := h.active.Load()
	if h.renew == nil || time.Now().Before(t.renewAt) {
		return t, nil
	}
	if !t.isValid() {
		h.renewing.Lock()
	} else if !h.renewing.TryLock() {
		return t, nil
	}
	defer h.renewing.Unlock()
	t = h.active.Load()
	if time.Now().Before(t.renewAt) {
		return t, nil
	}
	lease, err := h.renew(ctx)
	switch {
	case err == nil:
		h.activate(lease)
	case t.isValid():
		postponed := *t
		postponed.renewAt = time.Now().Add(max(min(time.Until(t.expires)/2, time.Minute), renewalPause))
		h.active.Store(&postponed)
	default:
		return nil, fmt.Errorf("the storage credentials have expired, and the catalog gave no new ones: %w", err)
	}
	return h.active.Load(), nil
}

func (t *activeLease) isValid() bool { return t.expires.IsZero() || time.Now().Before(t.expires) }

// latestProperties gives a bucket the properties for its next request. It is nil
// where they never change.
type latestProperties func(context.Context) (properties, error)

func (h *leaseHolder) latest(scope string) latestProperties {
	if h.renew == nil {
		return nil
	}
	return func(ctx context.Context) (properties, error) {
		t, err := h.current(ctx)
		if err != nil {
			return nil, err
		}
		return t.byPrefix[t.scope(scope)], nil
	}
}
