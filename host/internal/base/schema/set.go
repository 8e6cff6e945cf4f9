package schema

// SetOf makes a set of some fields' ids or names. A table can have too many columns to search a list for each.
func SetOf[T comparable](members []T) map[T]bool {
	set := make(map[T]bool, len(members))
	for _, member := range members {
		set[member] = true
	}
	return set
}
