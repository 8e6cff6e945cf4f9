package store

import (
	"context"
	"errors"
	"slices"
	"sync"

	"maintd/host/internal/base/parallel"
)

// Removal is a file to delete or to move.
type Removal struct {
	Location string
	// To is the file's new name, as for Store.Move. It is empty for a delete.
	To string
	// Size, if it is positive, spares a move a look at the file. It may be out of date.
	Size int64
}

// RemoveAll deletes or moves files in no order, with so many requests at a time. On S3 it makes
// the copies of up to 1,000 files, and then deletes those files in one request.
//
// done is told, from several goroutines, what Store.Delete or Store.Move would have returned
// for each file. Its first error ends the work. A file may then have both its names.
func RemoveAll(ctx context.Context, s Store, parallelism int, files []Removal, done func(Removal, error) error) error {
	batches, singles := planBatches(ctx, s, files)
	for _, batch := range batches {
		if err := s.(*blobStore).removeBatch(ctx, parallelism, batch, done); err != nil {
			return err
		}
	}
	return parallel.Each(ctx, parallelism, singles, func(ctx context.Context, file Removal) error {
		if file.To == "" {
			return done(file, s.Delete(ctx, file.Location))
		}
		return done(file, s.Move(ctx, file.Location, file.To))
	})
}

// planBatches groups the files that one request can delete: those of one bucket and one set of credentials.
func planBatches(ctx context.Context, s Store, files []Removal) (batches [][]Removal, singles []Removal) {
	blobs, ok := s.(*blobStore)
	if !ok {
		return nil, files
	}
	byBucket := map[*bucket][]Removal{}
	for i, file := range files {
		id, key, err := parseLocation(file.Location)
		if err != nil || id.service != serviceS3 || !isPlainKey(key) {
			singles = append(singles, file)
			continue
		}
		b, err := blobs.open(ctx, id, file.Location)
		if err != nil {
			singles = append(singles, files[i:]...) // The first of them reports it.
			break
		}
		if b.provider.(s3Provider).deletesInBatches() {
			byBucket[b] = append(byBucket[b], file)
		} else {
			singles = append(singles, file)
		}
	}
	for _, together := range byBucket {
		batches = slices.AppendSeq(batches, slices.Chunk(together, maxS3Batch))
	}
	return batches, singles
}

func (s *blobStore) removeBatch(ctx context.Context, parallelism int, batch []Removal, done func(Removal, error) error) error {
	var mu sync.Mutex
	var ready []Removal
	err := parallel.Each(ctx, parallelism, batch, func(ctx context.Context, file Removal) error {
		if err := s.copyForMove(ctx, file); err != nil {
			return done(file, err)
		}
		mu.Lock()
		defer mu.Unlock()
		ready = append(ready, file)
		return nil
	})
	if err != nil {
		return err
	}
	deleted, batchErr := s.deleteBatch(ctx, ready)
	var rest []Removal
	for _, file := range ready {
		if batchErr == nil && !deleted[file.Location] {
			rest = append(rest, file)
		} else if err := done(file, batchErr); err != nil {
			return err
		}
	}
	// A request of its own either deletes the file, or tells exactly why not.
	return parallel.Each(ctx, parallelism, rest, func(ctx context.Context, file Removal) error {
		return done(file, s.Delete(ctx, file.Location))
	})
}

// copyForMove does nothing for a delete.
func (s *blobStore) copyForMove(ctx context.Context, removal Removal) error {
	if removal.To == "" {
		return nil
	}
	return s.changeFilePair(ctx, "move", removal.Location, removal.To, func(ctx context.Context, source, target file) error {
		// One request copies a whole file, whatever its size. Only a copy in parts needs the true one.
		if removal.Size > 0 && removal.Size <= s.tuning.copyPartSize {
			return source.copySized(ctx, target, removal.Size, false)
		}
		return source.copyTo(ctx, target, false)
	})
}

// deleteBatch returns the locations that the service says it has deleted. That is none if it
// does not take such a request.
func (s *blobStore) deleteBatch(ctx context.Context, batch []Removal) (deleted map[string]bool, err error) {
	if len(batch) < 2 {
		return nil, nil
	}
	keys := make([]string, len(batch))
	for i, file := range batch {
		_, keys[i], _ = parseLocation(file.Location)
	}
	deleted = map[string]bool{}
	err = s.changeFile(ctx, "delete the batch that starts with", batch[0].Location, func(ctx context.Context, f file) error {
		confirmed, err := f.provider.(s3Provider).deleteObjects(ctx, keys)
		for i, file := range batch {
			deleted[file.Location] = confirmed[keys[i]]
		}
		if errors.Is(err, errBatchRefused) {
			return nil
		}
		return err
	})
	return deleted, err
}
