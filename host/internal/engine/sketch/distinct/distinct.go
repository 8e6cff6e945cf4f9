// Package distinct counts distinct values: exactly while they are few, and then
// with a HyperLogLog sketch.
package distinct

import (
	"github.com/axiomhq/hyperloglog"
	"github.com/zeebo/xxh3"
)

const (
	// exactLimit hashes take about as much memory as the sketch does.
	exactLimit   = 3000
	bytesPerHash = 24
	sketchBytes  = 1 << 16
)

// Counter is empty when it is zero.
type Counter struct {
	hashes map[uint64]struct{}
	sketch *hyperloglog.Sketch
}

// Add takes in a value.
func (c *Counter) Add(value []byte) { c.insert(xxh3.Hash(value)) }

func (c *Counter) insert(hash uint64) {
	if c.sketch != nil {
		c.sketch.InsertHash(hash)
		return
	}
	if c.hashes == nil {
		c.hashes = map[uint64]struct{}{}
	}
	c.hashes[hash] = struct{}{}
	if len(c.hashes) > exactLimit {
		c.startSketch()
	}
}

func (c *Counter) startSketch() {
	c.sketch = hyperloglog.New16NoSparse()
	for hash := range c.hashes {
		c.sketch.InsertHash(hash)
	}
	c.hashes = nil
}

// Merge takes in another counter's values.
func (c *Counter) Merge(other *Counter) {
	for hash := range other.hashes {
		c.insert(hash)
	}
	if other.sketch != nil {
		if c.sketch == nil {
			c.startSketch()
		}
		_ = c.sketch.Merge(other.sketch) // fails only if the precisions differ
	}
}

// Count is exact up to 3,000, and then has a relative standard error of 0.4%.
func (c *Counter) Count() int64 {
	if c.sketch != nil {
		return max(int64(c.sketch.Estimate()), exactLimit+1)
	}
	return int64(len(c.hashes))
}

// Memory is about how many bytes the counter holds.
func (c *Counter) Memory() int64 {
	if c.sketch != nil {
		return sketchBytes
	}
	return bytesPerHash * int64(len(c.hashes))
}
