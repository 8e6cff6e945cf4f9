package schema

// The values of nested types, which only a field's Default has.
type (
	// StructValue has its fields' values by id.
	StructValue map[int]Value
	// Entries has, for each entry of a list, its element; and of a map, its key and its value.
	Entries [][]Value
)
