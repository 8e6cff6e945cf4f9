// Package tableschema is Paimon's schema file. A File keeps everything as it is declared,
// and is created and altered by Java's rules. A Schema is what maintenance derives from
// one: columns with the types in which they are stored. The package does no I/O.
package tableschema

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"maintd/host/internal/base/schema"
)

const (
	// Version is the newest version of the schema file that is understood.
	Version = 3
	// MaxFileBytes bounds a schema file.
	MaxFileBytes = 64 << 20
)

// Schema is a File with its types and keys resolved.
type Schema struct {
	ID      int64
	Version int
	// Created is in 1970 if the file does not say.
	Created time.Time
	Columns schema.Schema
	// Positions has the place of each in Columns, by field id.
	Positions map[int]int
	// PartitionKeys and PrimaryKeys are columns, in the order of the key.
	PartitionKeys, PrimaryKeys []schema.Field
	Options                    Options
	// Dedicated are the columns that only blob or vector files have.
	Dedicated []schema.Field
	// ManagedBlobs are the columns of a primary-key table whose descriptors point into its own blob files.
	ManagedBlobs []schema.Field
	// ImpliedWriteColumns are those of a file whose manifest entry names none. Nil means all.
	ImpliedWriteColumns *[]string

	// declared keeps, by field id, what schema.Type does not: the length of a
	// VARCHAR, or that a map is a MULTISET.
	declared map[int]string
	// AmbiguousIDs is set if two fields have one id, as the parts of a map with
	// nested keys and nested values can.
	AmbiguousIDs bool
}

// Parse decodes a schema file for maintenance. A type that is not known becomes opaque.
func Parse(data []byte) (*Schema, error) {
	file, err := decode(data)
	if err != nil {
		return nil, err
	}
	if len(file.Fields) == 0 {
		return nil, errors.New("the schema has no fields")
	}
	s := &Schema{ID: file.ID, Version: file.Version, Options: file.Options, declared: map[int]string{}}
	s.Created = time.UnixMilli(file.TimeMillis).UTC()
	for _, column := range file.Fields {
		field, err := s.parseField(column.Name, &column.Type, position{id: column.ID, owner: column.ID})
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", column.Name, err)
		}
		s.Columns = append(s.Columns, field)
	}
	s.resolveStorage(len(file.PrimaryKeys) > 0)
	s.Positions = positionsOf(s.Columns)
	var partitionErr, primaryErr error
	s.PartitionKeys, partitionErr = s.columnsNamed(file.PartitionKeys)
	s.PrimaryKeys, primaryErr = s.columnsNamed(file.PrimaryKeys)
	return s, errors.Join(partitionErr, primaryErr)
}

func positionsOf(columns schema.Schema) map[int]int {
	positions := make(map[int]int, len(columns))
	for i, column := range slices.Backward(columns) {
		positions[column.ID] = i
	}
	return positions
}

func (s *Schema) columnsNamed(names []string) ([]schema.Field, error) {
	var columns []schema.Field
	for _, name := range names {
		i := slices.IndexFunc(s.Columns, func(f schema.Field) bool { return f.Name == name })
		if i < 0 {
			return nil, fmt.Errorf("the key %q is not a column", name)
		}
		columns = append(columns, s.Columns[i])
	}
	return columns, nil
}

// PartitionTypes are the types of a partition's binary row.
func (s *Schema) PartitionTypes() []schema.Type { return TypesOf(s.PartitionKeys) }

// TypesOf returns the types of a binary row of some fields.
func TypesOf(fields []schema.Field) []schema.Type {
	types := make([]schema.Type, len(fields))
	for i, field := range fields {
		types[i] = field.Type
	}
	return types
}

// EncodeFirst returns the first schema file of an append table of primitive columns.
func EncodeFirst(columns schema.Schema, partitionKeys []string, options Options) ([]byte, error) {
	file := File{Version: Version, PartitionKeys: partitionKeys, Options: options, TimeMillis: time.Now().UnixMilli()}
	file.fillEmpty()
	for _, column := range columns {
		declared, err := declare(column)
		if err != nil {
			return nil, err
		}
		file.Fields = append(file.Fields, Field{ID: column.ID, Name: column.Name, Type: Type{declared: declared, notNull: column.Required}})
		file.HighestFieldID = max(file.HighestFieldID, column.ID)
	}
	return json.MarshalIndent(file, "", "  ")
}
