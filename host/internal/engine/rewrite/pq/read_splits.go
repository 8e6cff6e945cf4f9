package pq

// LastRowGroupMiddle is the offset that a reader's last split must cover to get all rows:
// parquet-java gives a row group to the split that has its middle.
func (f *File) LastRowGroupMiddle() (middle int64, _ error) {
	for _, group := range f.groups {
		if group.Int(3) == 0 {
			continue
		}
		chunks, err := f.chunks(group)
		if err != nil || len(chunks) == 0 {
			return 0, err
		}
		var stored int64
		for _, c := range chunks {
			stored += c.end - c.start
		}
		middle = max(middle, chunks[0].start+stored/2)
	}
	return middle, nil
}
