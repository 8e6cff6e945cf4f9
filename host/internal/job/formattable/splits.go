package formattable

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/parallel"
	"maintd/host/internal/base/text"
)

// maxRanges limits the pieces of one file, against a target size of a few bytes.
const maxRanges = 1_000_000

// compressedSuffixes are those of Hadoop's codecs.
var compressedSuffixes = []string{".gz", ".bz2", ".deflate", ".snappy", ".lz4", ".zst"}

// Split is what one task of an engine reads.
type Split struct {
	Partition *Partition
	Ranges    []Range
}

// Range is a file, or a part of an uncompressed text file.
type Range struct {
	File
	Offset, Length int64
}

// Splits plans a read of the whole table. It also returns the registered partitions
// that have no directory. Only a catalog's partitions are listed in parallel, and the
// result is the same at any parallelism.
func (t *Table) Splits(ctx context.Context, parallelism int) (splits []Split, missing []Partition, err error) {
	packer, err := t.packer()
	if err != nil {
		return nil, nil, err
	}
	var partitions []Partition
	directories := &presence{store: t.Store}
	if t.Registry != nil {
		partitions, err = t.Registered(ctx)
	} else {
		parallelism = 1
		if partitions, err = t.Discover(ctx, t.Store, t.Location, parallelism); err == nil && len(partitions) == 0 {
			err = t.needRoot(ctx, "it cannot be read")
		}
	}
	if err != nil {
		return nil, nil, err
	}
	type listed struct {
		splits  []Split
		missing bool
	}
	results, err := parallel.Map(ctx, parallelism, partitions, func(ctx context.Context, p Partition) (listed, error) {
		files, err := Files(ctx, t.Store, p.Directory)
		if err != nil {
			return listed{}, err
		} else if len(files) > 0 {
			splits, err := packer.pack(&p, files)
			return listed{splits: splits}, err
		}
		exists, err := directories.exists(ctx, p.Directory)
		if err == nil && !exists && t.Registry == nil {
			err = fmt.Errorf("the directory %s does not exist; check the table's storage, or try again if it is being overwritten", p.Directory)
		}
		return listed{missing: !exists}, err
	})
	for i, result := range results {
		splits = append(splits, result.splits...)
		if result.missing {
			missing = append(missing, partitions[i])
		}
	}
	return splits, missing, err
}

// packer fills splits with files in their order.
type packer struct {
	target, openCost int64
	// cuts is set if a reader can find the start of a record anywhere in a file.
	cuts bool
}

var longUnits = strings.NewReplacer("kibibytes", "k", "mebibytes", "m", "gibibytes", "g", "tebibytes", "t")

func (t *Table) packer() (p packer, err error) {
	size := func(s string) (int64, error) { return text.ParseSize(longUnits.Replace(strings.ToLower(s))) }
	if p.target, err = option(t, "source.split.target-size", 128<<20, size); err != nil {
		return p, err
	} else if p.target == 0 {
		return p, fault.Usagef("the table's option source.split.target-size is 0; set it to a size such as 128 mb")
	}
	delimiter, set := t.Options[t.FileFormat+".line-delimiter"]
	if !set && t.FileFormat == "csv" {
		delimiter, set = t.Options["lineSep"]
	}
	p.cuts = (t.FileFormat == "csv" || t.FileFormat == "json") && (!set || slices.Contains([]string{"\n", "\r\n", "\r"}, delimiter))
	p.openCost, err = option(t, "source.split.open-file-cost", 4<<20, size)
	return p, err
}

func (p packer) pack(partition *Partition, files []File) ([]Split, error) {
	var splits []Split
	var room int64
	add := func(r Range) {
		weight := max(r.Length, p.openCost)
		if len(splits) == 0 || weight > room {
			splits, room = append(splits, Split{Partition: partition}), p.target
		}
		last := &splits[len(splits)-1]
		last.Ranges, room = append(last.Ranges, r), room-weight
	}
	for _, file := range files {
		if !p.cuts || file.Size <= p.target || slices.Contains(compressedSuffixes, path.Ext(file.Location)) {
			add(Range{file, 0, file.Size})
			continue
		}
		if file.Size/p.target > maxRanges {
			return nil, fault.Usagef("%s would be cut into more than the limit of %d ranges; raise the table's source.split.target-size", file.Location, maxRanges)
		}
		for offset := int64(0); offset < file.Size; offset += p.target {
			add(Range{file, offset, min(p.target, file.Size-offset)})
		}
	}
	return splits, nil
}
