package meta

import (
	"slices"

	"maintd/host/internal/base/schema"
)

// Column returns a field, in no list or map, as the newest schema with it has it.
// So it finds those that were dropped, too.
func (l *Layout) Column(id int) (field schema.Field, found bool, err error) {
	s, err := newestWith(l.schemas, id)
	if s == nil {
		return field, false, err
	}
	path := pathTo(s.Fields, id)
	if len(path) == 0 {
		return field, false, nil
	}
	return path[len(path)-1], true, nil
}

// Project returns a schema of only the given columns, as Column finds them, and
// of the structs around them.
func (l *Layout) Project(ids []int) (projected schema.Schema, err error) {
	for _, id := range ids {
		s, err := newestWith(l.schemas, id)
		if err != nil {
			return nil, err
		}
		if s != nil {
			projected = graft(projected, pathTo(s.Fields, id))
		}
	}
	return projected, nil
}

// pathTo returns a field, preceded by the structs that it lies in.
func pathTo(fields []schema.Field, id int) []schema.Field {
	for _, f := range fields {
		if f.ID == id {
			return []schema.Field{f}
		}
		if f.Type.Kind != schema.Struct {
			continue
		}
		if rest := pathTo(f.Type.Fields, id); rest != nil {
			return append([]schema.Field{f}, rest...)
		}
	}
	return nil
}

func graft(fields, path []schema.Field) []schema.Field {
	if len(path) == 0 {
		return fields
	}
	i := slices.IndexFunc(fields, func(f schema.Field) bool { return f.ID == path[0].ID })
	if i < 0 {
		i = len(fields)
		fields = append(fields, path[0])
		fields[i].Type.Fields = nil
	}
	fields[i].Type.Fields = graft(fields[i].Type.Fields, path[1:])
	return fields
}
