package rewrite

// Holds reports whether the current output has come to so many bytes. It is for a
// pipeline that ends its outputs itself, with Start.
func (s *Sink) Holds(bytes int64) (bool, error) {
	if s.roller == nil || s.roller.current == nil {
		return false, nil
	}
	writer := s.roller.current.writer
	if size := writer.Size(); size.File+size.Open < bytes {
		return false, nil
	}
	if err := writer.Seal(); err != nil {
		return false, s.roller.named(err)
	}
	return writer.Size().File >= bytes, nil
}
