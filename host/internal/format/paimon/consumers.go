package paimon

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/store"
)

const (
	consumerPrefix   = "consumer-"
	maxConsumerBytes = 1 << 20
	// consumerReads outlasts a reader that is overwriting its file in place.
	consumerReads = 12
)

// consumer is a streaming reader's stored position.
type consumer struct {
	file store.Entry
	next int64
}

func (c consumer) name() string { return strings.TrimPrefix(c.file.Name, consumerPrefix) }

func (b *branch) consumerLocation(name string) string {
	return store.Join(b.dir, "consumer", consumerPrefix+name)
}

func (b *branch) consumers(ctx context.Context) ([]consumer, error) {
	entries, err := b.listNamed(ctx, "consumer")
	if err != nil {
		return nil, err
	}
	consumers := make([]consumer, len(entries))
	err = parallel.Range(ctx, parallelReads, len(entries), func(ctx context.Context, i int) (err error) {
		c := consumer{file: entries[i]}
		if c.next, err = b.readConsumer(ctx, b.consumerLocation(c.name())); err == nil {
			consumers[i] = c
		}
		return ignoreNotFound(err)
	})
	return slices.DeleteFunc(consumers, func(c consumer) bool { return c.file.Name == "" }), err
}

func (b *branch) readConsumer(ctx context.Context, location string) (int64, error) {
	for range b.attempts(ctx, consumerReads, 0) {
		data, err := b.store.Read(ctx, location, maxConsumerBytes)
		if err != nil {
			return 0, err
		}
		var position struct{ NextSnapshot *int64 }
		if json.Unmarshal(data, &position) == nil && position.NextSnapshot != nil {
			return *position.NextSnapshot, nil
		}
	}
	if err := context.Cause(ctx); err != nil {
		return 0, err
	}
	return 0, &damagedError{location: location, cause: errors.New("it has no nextSnapshot; reset or delete the consumer")}
}
