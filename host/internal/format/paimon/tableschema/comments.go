package tableschema

// ParseComments returns the comments of a schema file's fields, at any depth, by field id.
func ParseComments(data []byte) (map[int]string, error) {
	file, err := decode(data)
	if err != nil {
		return nil, err
	}
	comments := map[int]string{}
	return comments, walk(file.Fields, func(f *Field) error {
		if f.Description != nil {
			comments[f.ID] = *f.Description
		}
		return nil
	})
}
