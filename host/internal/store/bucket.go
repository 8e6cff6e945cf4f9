package store

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"time"

	"gocloud.dev/blob"

	"maintd/host/internal/store/pace"
)

// New returns a Store for every kind of location. It takes endpoints and
// credentials from a catalog's properties, which may be nil, and connects to a
// bucket when that is first used.
func New(catalogProperties map[string]string) Store {
	return NewLeased(catalogProperties, Lease{}, nil)
}

type blobStore struct {
	leases *leaseHolder
	tuning tuning

	mu      sync.Mutex
	buckets map[scopedBucket]*bucket // nil once closed
}

// tuning is the same for every store, except in tests.
type tuning struct {
	// syncFile can be replaced because tests cannot cut the power.
	syncFile func(*os.File) error
	// stallTimeout ends a connection on which no byte moves, so that the SDK tries another.
	// A limit on whole requests would end large ones on slow links instead.
	stallTimeout time.Duration
	// copyPartSize is the most that one request to S3 copies. S3 allows 5 GiB, which can take
	// longer than a connection may be silent.
	copyPartSize int64
}

// scopedBucket is the part of a bucket that one set of credentials serves.
type scopedBucket struct {
	bucketID
	scope string
}

// bucket is a gocloud bucket, corrected in two ways. gocloud stores some keys
// under other names ("%" becomes "__0x25__" on Azure), which the engines would
// not find. And it reports a denied request, an unknown host or a missing
// bucket as NotFound.
type bucket struct {
	*blob.Bucket
	provider
}

// provider is what differs between the storage services.
type provider interface {
	// before returns gocloud's Before* hook for a call about the literal key or prefix.
	before(key string, ifAbsent bool) func(as func(any) bool) error
	attributes(ctx context.Context, b *blob.Bucket, key string) (*blob.Attributes, error)
	// listed returns an entry's key as the service spells it, and whether it stands for a directory.
	listed(object *blob.ListObject) (key string, isDir bool)
	// copy copies a file of the given size within the bucket, on the server.
	copy(ctx context.Context, from, to string, size int64, ifAbsent bool) error
	// missing reports whether the service itself answered that there is no such file.
	missing(err error) bool
	release()
}

// literalKey carries a call's key past gocloud, to the SDKs for which it has no hook.
type literalKey struct{}

// file is the subject of one call.
type file struct {
	*bucket
	key string
}

func (f file) namesDirectory() bool { return f.key == "" || strings.HasSuffix(f.key, "/") }

// withFile runs one operation on a location, and describes its error.
func (s *blobStore) withFile(ctx context.Context, verb, location string, operation func(context.Context, file) error) error {
	id, key, err := parseLocation(location)
	if err != nil {
		return &failure{message: verb + ": " + err.Error()}
	}
	pace.Request(ctx)
	timed, call := beginCall(ctx, verb, location)
	defer call.End(nil) // after a panic too
	b, err := s.open(timed, id, location)
	if err == nil {
		err = operation(context.WithValue(timed, literalKey{}, key), file{b, key})
	}
	call.End(err)
	return s.fail(ctx, verb, location, err)
}

func (s *blobStore) open(ctx context.Context, id bucketID, location string) (b *bucket, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	lease, err := s.leases.current(ctx)
	if err != nil {
		return nil, err
	}
	key := scopedBucket{id, lease.scope(location)}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.buckets == nil {
		return nil, errors.New("the store is closed")
	}
	if b := s.buckets[key]; b != nil {
		return b, nil
	}
	ctx = context.WithoutCancel(ctx) // Clients keep it, to refresh their credentials.
	p, latest := lease.byPrefix[key.scope], s.leases.latest(key.scope)
	switch id.service {
	case serviceDisk:
		b = openDisk(s.tuning)
	case serviceS3:
		b, err = openS3(ctx, id.authority, p, latest, s.tuning)
	case serviceGCS:
		b, err = openGCS(ctx, id.authority, p, latest, s.tuning)
	case serviceAzure:
		b, err = openAzure(ctx, id.authority, p, latest, s.tuning)
	}
	if err != nil {
		return nil, err
	}
	s.buckets[key] = b
	return b, nil
}

func (s *blobStore) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var errs []error
	for _, b := range s.buckets {
		errs = append(errs, b.Close())
		b.release()
	}
	s.buckets = nil
	return errors.Join(errs...)
}
