package rewrite

// meter follows how much of a task's inputs has been read, in whatever order and
// however often.
type meter struct {
	tell func(bytes int64) // may be nil
	told int64             // in all attempts

	furthest              map[string]readPosition // by location
	bytesRead, bytesTotal int64
	rowsRead, rowsTotal   int64
}

type readPosition struct{ rows, bytes int64 }

func (m *meter) restart(inputs []Input) {
	*m = meter{tell: m.tell, told: m.told, furthest: make(map[string]readPosition, len(inputs))}
	for _, input := range inputs {
		m.furthest[input.Location] = readPosition{}
		m.bytesTotal, m.rowsTotal = m.bytesTotal+input.Size, m.rowsTotal+input.Rows
	}
}

// reached notes that so many of a file's rows have been read.
func (m *meter) reached(input Input, rows int64) {
	before, ok := m.furthest[input.Location]
	if !ok || rows <= before.rows {
		return
	}
	now := readPosition{rows, int64(float64(input.Size) * (float64(rows) / float64(input.Rows)))}
	m.furthest[input.Location] = now
	m.rowsRead, m.bytesRead = m.rowsRead+rows-before.rows, m.bytesRead+now.bytes-before.bytes
	m.report(min(m.bytesRead, m.bytesTotal))
}

func (m *meter) finish() { m.report(m.bytesTotal) }

func (m *meter) report(bytes int64) {
	if m.tell != nil && bytes > m.told { // a second attempt first catches up
		m.tell(bytes - m.told)
		m.told = bytes
	}
}

// rowsToCome guesses what the unread rows will give, from what the others gave.
func (m *meter) rowsToCome(given int64) int64 {
	return int64(float64(m.rowsTotal-m.rowsRead) * min(float64(given)/float64(max(m.rowsRead, 1)), 1))
}
