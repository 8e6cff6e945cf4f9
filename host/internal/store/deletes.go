package store

import (
	"context"
	"errors"

	"maintd/host/internal/base/fault"
)

var errDeletesDisabled = errors.New("the property s3.delete-enabled is false, and maintd cannot clean up by tags alone, " +
	"as it could neither keep a trash nor take a tagged file back; " +
	"leave expire and orphans to an engine, or give maintd a catalog without that property")

func (f file) deletesDisabled() bool {
	p, isS3 := f.provider.(s3Provider)
	return isS3 && p.objects.deletesDisabled
}

func (s *blobStore) CheckDeletes(ctx context.Context, location string) error {
	id, _, err := parseLocation(location)
	if err != nil || id.service != serviceS3 {
		return err
	}
	b, err := s.open(ctx, id, location)
	if err != nil {
		return s.fail(ctx, "open", location, err)
	}
	if (file{bucket: b}).deletesDisabled() {
		return fault.Unsupportedf("no file of %s is removed: %w", location, errDeletesDisabled)
	}
	return nil
}
