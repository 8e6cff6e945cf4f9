package store

import (
	"context"
	"errors"
	"fmt"

	"gocloud.dev/blob"

	"maintd/host/internal/store/pace"
)

func (s *blobStore) Move(ctx context.Context, from, to string) error {
	return s.changeFilePair(ctx, "move", from, to, func(ctx context.Context, source, target file) error {
		if d, local := source.provider.(disk); local {
			return d.move(ctx, source.key, target.key)
		}
		if source.deletesDisabled() {
			return errDeletesDisabled
		}
		if err := source.copyTo(ctx, target, false); err != nil {
			return err
		}
		pace.Request(ctx)
		return source.delete(ctx)
	})
}

func (s *blobStore) CopyIfAbsent(ctx context.Context, from, to string) error {
	return s.changeFilePair(ctx, "copy", from, to, func(ctx context.Context, source, target file) error {
		// Some S3-compatible stores ignore the condition on a copy.
		if err := target.checkAbsent(ctx); err != nil {
			return err
		}
		pace.Request(ctx)
		return source.copyTo(ctx, target, true)
	})
}

// changeFilePair is changeFile for two files of one bucket.
func (s *blobStore) changeFilePair(
	ctx context.Context, verb, from, to string, operation func(ctx context.Context, source, target file) error,
) error {
	return s.changeFile(ctx, verb, from, func(ctx context.Context, source file) error {
		fromID, _, _ := parseLocation(from)
		toID, key, err := parseLocation(to)
		target := file{source.bucket, key}
		switch {
		case err != nil:
			return err
		case fromID != toID:
			err = errors.New("it is in another bucket")
		case target.namesDirectory() || target.key == source.key:
			err = errors.New("it is not another file")
		default:
			err = operation(ctx, source, target)
		}
		if err != nil {
			return fmt.Errorf("to %s: %w", to, err)
		}
		return nil
	})
}

func (f file) size(ctx context.Context) (int64, error) {
	attributes, err := f.attributes(context.WithValue(ctx, literalKey{}, f.key), f.Bucket, f.key)
	if err != nil {
		return 0, f.orMissing(err)
	}
	return attributes.Size, nil
}

func (f file) copyTo(ctx context.Context, target file, ifAbsent bool) error {
	size, err := f.size(ctx)
	if err != nil {
		return err
	}
	pace.Request(ctx)
	return f.copySized(ctx, target, size, ifAbsent)
}

func (f file) copySized(ctx context.Context, target file, size int64, ifAbsent bool) error {
	err := f.copy(context.WithValue(ctx, literalKey{}, target.key), f.key, target.key, size, ifAbsent)
	if err == nil || ctx.Err() != nil {
		return err
	}
	// The services report a missing source or an existing target in many ways, so look at the files.
	if _, lookErr := f.size(ctx); errors.Is(lookErr, errMissing) {
		return errMissing
	}
	if ifAbsent {
		if _, lookErr := target.size(ctx); lookErr == nil {
			return errExists
		}
	}
	return err
}

func (f file) delete(ctx context.Context) error {
	if p, isS3 := f.provider.(s3Provider); isS3 {
		err := p.tagAsDeleted(ctx, f.key)
		if f.missing(err) {
			return nil
		} else if err != nil || f.deletesDisabled() {
			return err
		}
	}
	err := f.DeleteWithOptions(ctx, f.key, &blob.DeleteOptions{BeforeDelete: f.before(f.key, false)})
	if f.missing(err) {
		return nil
	}
	return err
}
