package pq

import (
	"context"
	"errors"
	"math"
	"sort"

	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/thrift"
)

var errOffsetIndex = errors.New("its offset index does not agree with its pages")

// seeker reads ascending rows of one chunk. With an offset index it fetches only the
// pages that have them, and hands them to its cursor one by one. Without, the cursor
// walks over every page up to the last such row.
type seeker struct {
	*cursor
	file *File
	row  int64 // the cursor's next, in the row group
	// stop is the row at which the cursor runs out: the end of its page, or of the chunk.
	stop int64

	pages        []pageLocation // empty without an offset index
	indexedPages int
	// isWanted says whether a later page is worth fetching along with the one that is due.
	isWanted func(page int) bool

	shared                  *heldSpans // fetched for all columns at once
	fetched, lateDictionary heldSpans
	skipped                 column.Column
	skippedLevels           []int16
	locations, skippedHeld  holding
}

// begin turns to the chunk that the cursor has been started on.
func (s *seeker) begin(ctx context.Context, r *Reader, f *File, c *cursor, rows int64) error {
	s.cursor, s.file, s.shared = c, f, &r.shared
	s.row, s.stop, s.pages = 0, rows, s.pages[:0]
	s.fetched.forget()
	at := c.chunk.offsetIndex
	if at.size() == 0 {
		return nil
	}
	raw, err := f.readIndex(ctx, &r.offsets, at)
	if err != nil {
		return err
	}
	if s.pages = appendLocations(s.pages, raw, c.chunk, rows); len(s.pages) > 0 {
		s.stop, s.indexedPages = 0, c.chunk.indexedPages()
	}
	return s.locations.raise(c.resources, locationBytes*int64(len(s.pages)))
}

// read appends rows from..to, or fewer if the column reaches its allowance or a page ends.
// It appends at least one to an empty column.
func (s *seeker) read(ctx context.Context, into *column.Column, from, to int64) error {
	if err := s.seek(ctx, from); err != nil {
		return err
	}
	before := into.Rows
	if err := s.fill(into, before+int(min(to, s.stop)-from), false); err != nil {
		return err
	}
	s.row += int64(into.Rows - before)
	if s.more() != (s.row < s.stop) {
		return errRowCount
	}
	return nil
}

func (s *seeker) seek(ctx context.Context, row int64) error {
	switch {
	case row < s.row:
		return errors.New("its rows were asked for out of order")
	case row >= s.stop && len(s.pages) > 0:
		if err := s.enter(ctx, s.pageOf(row)); err != nil {
			return err
		}
	case s.row == 0 && s.isUnread():
		if all := s.held(span{s.chunk.start, s.chunk.end}); all != nil {
			s.feed(all)
		}
	}
	for s.row < row {
		skipped, err := s.skip(int(min(row-s.row, maxRowLevels)))
		if err != nil {
			return err
		}
		s.row += int64(skipped)
	}
	return nil
}

func (s *seeker) pageOf(row int64) int {
	return sort.Search(len(s.pages), func(i int) bool { return s.pages[i].to > row })
}

// isUnread reports whether the cursor has yet to look at a chunk that it will walk over.
func (s *seeker) isUnread() bool { return len(s.pages) == 0 && s.next == s.chunk.start }

// feed gives the cursor all the bytes that it may read.
func (s *seeker) feed(bytes []byte) { s.unread, s.next = bytes, s.end }

// held returns a span if it is in memory.
func (s *seeker) held(at span) []byte {
	if whole := s.file.bytes.Whole; whole != nil {
		return whole[at.start:at.end]
	}
	if bytes := s.shared.get(at); bytes != nil {
		return bytes
	}
	return s.fetched.get(at)
}

func (s *seeker) dictionarySpan() span { return span{s.chunk.start, s.pages[0].start} }

// plan lists a page, the dictionary if that page will need it, and then the later pages
// that are wanted, up to a limit. It reports whether those all fit.
func (s *seeker) plan(list *spanList, first int, limit int64) bool {
	if first < s.indexedPages && s.dictionaryPage.header == nil {
		list.add(s.dictionarySpan())
	}
	list.add(s.pages[first].span)
	for page := first + 1; page < len(s.pages) && list.bytes <= limit; page++ {
		if !s.file.bytes.Remote && !list.joins(s.pages[page].span) {
			return false // on local disk, further requests gain nothing by being made early
		}
		if !s.isWanted(page) {
			continue
		}
		if list.bytes+s.pages[page].size() > limit {
			return false
		}
		list.add(s.pages[page].span)
	}
	return list.bytes <= limit
}

// enter puts the cursor at the start of a page.
func (s *seeker) enter(ctx context.Context, number int) error {
	at := s.pages[number]
	if s.held(at.span) == nil && s.streamAbove > 0 && at.size() > int64(s.streamAbove) {
		return s.enterLarge(ctx, at)
	}
	if s.held(at.span) == nil {
		var list spanList
		limit := s.window.step
		if !s.file.bytes.Remote {
			limit = min(limit, maxLocalSpanBytes)
		}
		s.plan(&list, number, limit)
		if err := s.fetched.fetch(ctx, s.resources, s.file.bytes, list); err != nil {
			return err
		}
	}
	bytes := s.held(at.span)
	var p page
	if header, _, err := thrift.Parse(bytes); err != nil || p.parse(header) != nil {
		return errPageHeader
	}
	if p.isIndexed() && s.dictionaryPage.header == nil {
		if err := s.loadDictionary(ctx); err != nil {
			return err
		}
	}
	s.feed(bytes)
	return s.turnTo(at, int64(p.levels))
}

// enterLarge is enter for a page that the cursor fetches itself, so that it can be streamed.
func (s *seeker) enterLarge(ctx context.Context, at pageLocation) error {
	if s.dictionarySpan().size() > 0 && s.dictionaryPage.header == nil {
		if err := s.loadDictionary(ctx); err != nil {
			return err
		}
	}
	s.unread, s.next, s.end = nil, at.start, at.end
	return s.turnTo(at, math.MaxInt32)
}

// turnTo starts on the one page that the cursor has been given, which has at most so many levels.
func (s *seeker) turnTo(at pageLocation, levels int64) error {
	s.left, s.chunk.levels = 0, levels
	if err := s.turn(); err != nil {
		return err
	}
	s.row, s.stop, s.chunk.levels = at.from, at.to, 0
	rows, err := s.rowsOfPage()
	if err == nil && (int64(rows) != at.to-at.from || s.window.left() > 0) {
		return errOffsetIndex
	}
	return err
}

func (s *seeker) loadDictionary(ctx context.Context) (err error) {
	at := s.dictionarySpan()
	if at.size() == 0 {
		return errDictionary
	}
	bytes := s.held(at)
	if bytes == nil { // the footer did not say that it would be needed
		if err := s.lateDictionary.fetch(ctx, s.resources, s.file.bytes, spanList{spans: []span{at}, bytes: at.size()}); err != nil {
			return err
		}
		bytes = s.lateDictionary.get(at)
	}
	s.feed(bytes)
	if s.page, err = s.window.page(); err != nil {
		return err
	}
	if s.page.kind != dictionaryPage {
		return errDictionary
	}
	s.number = -1 // it lies before the data pages, though some may have been read
	return s.readDictionary()
}

// rowsOfPage counts the rows of the page that was just turned to, which must start one.
func (s *seeker) rowsOfPage() (rows int, err error) {
	if s.leaf.MaxRep == 0 {
		return s.left, nil
	}
	if err := s.unpack(); err != nil {
		return 0, err
	}
	runs := s.rep // a copy, which leaves the cursor where it is
	for left := s.left; left > 0; left -= len(s.skippedLevels) {
		levels := sized(&s.skippedLevels, min(left, s.step))
		if _, err := readHybrid(&runs, levels, uint32(s.leaf.MaxRep)+1, false); err != nil {
			return 0, err
		}
		if left == s.left && levels[0] != 0 {
			return 0, errOffsetIndex
		}
		rows += occurrences(levels, 0)
	}
	return rows, nil
}

// skip passes over at least one row and at most so many, and decodes as little as it can.
func (s *seeker) skip(rows int) (int, error) {
	if !s.more() {
		return 0, errRowCount
	}
	if err := s.turn(); err != nil {
		return 0, err
	}
	if s.leaf.MaxRep == 0 && s.left <= rows && !s.chunk.carriesPrefixes {
		rows, s.left = s.left, 0
		return rows, nil
	}
	if s.leaf.MaxRep == 0 && !s.page.streamed && (s.page.isIndexed() || s.page.encoding == plain) {
		rows = min(rows, s.step, s.left)
		return rows, s.skipUndecoded(rows)
	}
	s.skipped.Reset(s.leaf)
	if err := s.fill(&s.skipped, min(rows, s.step), false); err != nil {
		return 0, err
	}
	rows = s.skipped.Rows
	s.skipped.DropOutsize()
	return rows, s.skippedHeld.raise(s.resources, 2*int64(s.skipped.Bytes()))
}

// skipUndecoded passes over rows within a page of plain values or indices, in no list.
func (s *seeker) skipUndecoded(rows int) (err error) {
	if err := s.unpack(); err != nil {
		return err
	}
	values := rows
	if s.leaf.MaxDef > 0 {
		if values, err = readHybrid(&s.def, sized(&s.skippedLevels, rows), uint32(s.leaf.MaxDef)+1, true); err != nil {
			return err
		}
	}
	s.left -= rows
	if s.page.isIndexed() || s.leaf.Physical == column.Boolean {
		return s.values.runs.skip(values)
	}
	size := s.leaf.PlainSize(s.values.rest, values)
	if size < 0 {
		return errLevels
	}
	s.values.rest = s.values.rest[size:]
	return nil
}

func (s *seeker) release(resources Resources) {
	for _, h := range []*holding{&s.fetched.buffer.holding, &s.lateDictionary.buffer.holding, &s.locations, &s.skippedHeld} {
		h.release(resources)
	}
}
