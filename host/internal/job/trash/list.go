package trash

import (
	"bytes"
	"encoding/json"
	"io"
	"iter"

	"github.com/klauspost/compress/gzip"

	"maintd/host/internal/job/reach"
	"maintd/host/internal/table"
)

const (
	// partFiles is how many files share a part of a list, and a folder in the trash.
	partFiles    = 10_000
	maxParts     = 100_000
	maxPartBytes = 128 << 20
)

// File is one that a run may remove.
type File struct {
	reach.Place
	Size int64          `json:"size"`
	Kind table.FileKind `json:"kind,omitempty"`
}

// List is a run's files. It keeps them compressed, as they are stored.
type List struct {
	Files int
	Bytes int64

	parts [][]byte
	open  []File
}

// Add appends a file.
func (l *List) Add(file File) {
	l.Files, l.Bytes = l.Files+1, l.Bytes+file.Size
	l.open = append(l.open, file)
	if len(l.open) == partFiles {
		l.seal()
	}
}

func (l *List) seal() {
	if len(l.open) == 0 {
		return
	}
	// Nothing can fail in writing plain values to memory.
	var part bytes.Buffer
	packer := gzip.NewWriter(&part)
	_ = json.NewEncoder(packer).Encode(l.open)
	_ = packer.Close()
	l.parts, l.open = append(l.parts, bytes.Clone(part.Bytes())), l.open[:0]
}

// All yields the files in the order in which they were added.
func (l *List) All() iter.Seq[File] {
	return func(yield func(File) bool) {
		l.seal()
		for _, part := range l.parts {
			files, _ := decodePart(part) // seal made it.
			for _, file := range files {
				if !yield(file) {
					return
				}
			}
		}
	}
}

func decodePart(part []byte) (files []File, err error) {
	unpacker, err := gzip.NewReader(bytes.NewReader(part))
	if err != nil {
		return nil, err
	}
	plain, err := io.ReadAll(io.LimitReader(unpacker, maxPartBytes))
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(plain, &files)
	return files, err
}
