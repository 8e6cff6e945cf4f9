package bitmap

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"slices"
)

// Java's Roaring64Bitmap stores a byte that says whether it has values, the number
// of its keys, an adaptive radix tree of them in pre-order, and the containers.
//
// A node has a type, a count of children, the bytes that their keys share, and a
// body. A branch's body says which byte leads to each child. A leaf's body is its
// whole key and the place of its container.
const (
	node4 = iota
	node16
	node48
	node256
	leafNode

	keyBytes = 6
	// untrimmed starts a list of containers that may have gaps.
	untrimmed = 0xfe
	noChild   = 0xff
)

var branchBytes = [...]int{node4: 4, node16: 16, node48: 256, node256: 32}

// treeReader gives zeros once the data has run out.
type treeReader struct {
	rest     []byte
	cutShort bool
}

func (r *treeReader) take(n int) []byte {
	if n > len(r.rest) {
		r.rest, r.cutShort = nil, true
		return make([]byte, n)
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *treeReader) byte() byte     { return r.take(1)[0] }
func (r *treeReader) uint32() uint32 { return le.Uint32(r.take(4)) }

// readTree returns the containers that have values, in the order of their keys.
func readTree(data []byte) ([]container, error) {
	r := &treeReader{rest: data}
	if r.byte() == 0 && !r.cutShort {
		return nil, nil
	}
	r.take(8) // the number of keys
	keys, err := r.keys()
	if err != nil {
		return nil, err
	}
	containers, err := r.containers(keys)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(containers, func(a, b container) int { return cmp.Compare(a.key, b.key) })
	for i := 1; i < len(containers); i++ {
		if containers[i].key == containers[i-1].key {
			return nil, errors.New("it has a key twice")
		}
	}
	return containers, nil
}

// keys reads the tree, and returns its keys by the places of their containers.
func (r *treeReader) keys() (map[uint64]uint64, error) {
	keys := map[uint64]uint64{}
	for unread := 1; unread > 0; unread-- {
		nodeType := r.byte()
		children := int(le.Uint16(r.take(2)))
		r.take(int(r.byte())) // the shared bytes, which each leaf repeats
		switch {
		case nodeType < leafNode:
			r.take(branchBytes[nodeType])
			unread += children
		case nodeType == leafNode:
			var key [8]byte
			copy(key[8-keyBytes:], r.take(keyBytes))
			place := le.Uint64(r.take(8))
			if _, taken := keys[place]; taken {
				return nil, errors.New("two of its keys have the same container")
			}
			keys[place] = binary.BigEndian.Uint64(key[:])
		default:
			return nil, errors.New("it does not have the tree of Java's Roaring64Bitmap")
		}
		if r.cutShort {
			return nil, errCutShort
		}
	}
	return keys, nil
}

// containers reads lists of containers. A place is a list's number and an index in it.
func (r *treeReader) containers(keys map[uint64]uint64) ([]container, error) {
	containers := make([]container, 0, len(keys))
	found := 0
	for list := range uint64(r.uint32()) {
		r.byte() // whether the list is trimmed
		for index := range uint64(r.uint32()) {
			c, isPresent, err := r.container()
			if err != nil {
				return nil, err
			}
			key, isUsed := keys[list<<32|index]
			if !isPresent || !isUsed {
				continue
			}
			found++
			if c.values > 0 {
				c.key = key
				containers = append(containers, c)
			}
		}
		if r.cutShort {
			return nil, errCutShort
		}
	}
	r.take(16) // the number of containers, and the last place
	switch {
	case r.cutShort:
		return nil, errCutShort
	case found != len(keys):
		return nil, errors.New("one of its keys has no container")
	}
	return containers, nil
}

func (r *treeReader) container() (c container, isPresent bool, err error) {
	mark := r.byte()
	if mark != 0 {
		c.kind = kind(r.byte())
		c.values = int(r.uint32())
	}
	switch {
	case r.cutShort:
		return c, false, errCutShort
	case mark == 0:
		return c, false, nil
	case mark != 1 || c.kind > array:
		return c, false, errors.New("it has a container of no known type")
	}
	if err := c.takeBody(r.rest); err != nil {
		return c, false, err
	}
	r.take(len(c.body))
	c.normalize()
	return c, true, nil
}

// normalize chooses between array and bitset by the count, as the portable form demands.
func (c *container) normalize() {
	switch {
	case c.kind == bitset && c.values <= maxArrayValues:
		body := make([]byte, 0, 2*c.values)
		for value := range 8 * bitsetBytes {
			if c.body[value/8]>>(value%8)&1 == 1 {
				body = le.AppendUint16(body, uint16(value))
			}
		}
		c.kind, c.body = array, body
	case c.kind == array && c.values > maxArrayValues:
		body := make([]byte, bitsetBytes)
		for i := range c.values {
			value := uint16At(c.body, i)
			body[value/8] |= 1 << (value % 8)
		}
		c.kind, c.body = bitset, body
	}
}

// writeTree takes containers in the order of their keys.
func writeTree(containers []container) []byte {
	if len(containers) == 0 {
		return []byte{0}
	}
	count := len(containers)
	data := le.AppendUint64([]byte{1}, uint64(count))
	data = appendNode(data, containers, 0, 0)
	data = le.AppendUint32(data, 1) // one list
	data = le.AppendUint32(append(data, untrimmed), uint32(count))
	for _, c := range containers {
		data = le.AppendUint32(append(data, 1, byte(c.kind)), uint32(c.values))
		data = append(data, c.body...)
	}
	data = le.AppendUint64(data, uint64(count))
	data = le.AppendUint32(data, 0) // the last place: its list, and its index
	return le.AppendUint32(data, uint32(count-1))
}

func (c container) keyByte(depth int) byte { return byte(c.key >> (8 * (keyBytes - 1 - depth))) }

// appendNode writes the tree of containers whose keys agree up to depth. The first
// of them is at place.
func appendNode(data []byte, containers []container, place, depth int) []byte {
	first, last := containers[0], containers[len(containers)-1]
	if len(containers) == 1 {
		data = append(data, leafNode, 0, 0, 0)
		for i := range keyBytes {
			data = append(data, first.keyByte(i))
		}
		return le.AppendUint64(data, uint64(place))
	}
	var shared []byte
	for ; first.keyByte(depth) == last.keyByte(depth); depth++ {
		shared = append(shared, first.keyByte(depth))
	}
	var labels []byte
	var starts []int
	for i, c := range containers {
		if i == 0 || c.keyByte(depth) != containers[i-1].keyByte(depth) {
			labels, starts = append(labels, c.keyByte(depth)), append(starts, i)
		}
	}
	starts = append(starts, len(containers))

	nodeType, body := branch(labels)
	data = le.AppendUint16(append(data, nodeType), uint16(len(labels)))
	data = append(append(data, byte(len(shared))), shared...)
	data = append(data, body...)
	for i := range labels {
		data = appendNode(data, containers[starts[i]:starts[i+1]], place+starts[i], depth+1)
	}
	return data
}

// branch returns the smallest node that has a child for each label.
func branch(labels []byte) (nodeType byte, body []byte) {
	switch {
	case len(labels) <= 4:
		nodeType, body = node4, make([]byte, branchBytes[node4])
		copy(body, labels)
	case len(labels) <= 16:
		nodeType, body = node16, make([]byte, branchBytes[node16])
		copy(body, labels)
	case len(labels) <= 48:
		nodeType, body = node48, bytes.Repeat([]byte{noChild}, branchBytes[node48])
		for child, label := range labels {
			body[label] = byte(child)
		}
	default:
		body = make([]byte, branchBytes[node256])
		for _, label := range labels {
			body[label/8] |= 1 << (label % 8)
		}
		return node256, body
	}
	// Java packs these bytes into big-endian words, which it stores little-endian.
	for word := range slices.Chunk(body, 8) {
		slices.Reverse(word)
	}
	return nodeType, body
}
