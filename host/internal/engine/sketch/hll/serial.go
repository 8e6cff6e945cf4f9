package hll

import (
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"slices"
)

// Where a stored sketch has its fields. All are little-endian.
const (
	atHeaderInts = 0
	atVersion    = 1
	atFamily     = 2
	atLgK        = 3
	atLgTable    = 4 // the size of the table of coupons, or of exceptions
	atFlags      = 5
	atListCount  = 6
	atLowest     = 6 // the lowest register, from which HLL_4 counts
	atMode       = 7 // the mode in two bits, and above them the registers' width

	atSetCount = 8

	atRunning     = 8
	atPowers      = 16
	atLowestCount = 32
	atExceptions  = 36
)

const (
	serialVersion, family                  = 1, 7
	flagEmpty, flagCompact, flagOutOfOrder = 1 << 2, 1 << 3, 1 << 4
	listMode, setMode, denseMode           = 0, 1, 2
	hll4, hll6, hll8                       = 0, 1, 2

	// exception, in four bits, says that a coupon after the registers has the value.
	exception = 15
)

var (
	le          = binary.LittleEndian
	headerBytes = [...]int{listMode: 8, setMode: 12, denseMode: 40}
	// lgFirstExceptions is, by lgK, the smallest table of exceptions that Java accepts.
	lgFirstExceptions = [maxLgK + 1]int{minLgK: 2, 2, 2, 3, 3, 3, 4, 4, 5, 5, 6, 7, 8, 9, 10, 11, 12, 13}

	errDamaged = errors.New("the HLL sketch is damaged")
)

// parse reads a compact or updatable sketch of any width.
func parse(data []byte) (*sketch, error) {
	if len(data) < headerBytes[listMode] || data[atVersion] != serialVersion || data[atFamily] != family {
		return nil, errors.New("it is not an HLL sketch of Apache DataSketches")
	}
	lgK, mode := int(data[atLgK]), data[atMode]&3
	if lgK < minLgK || lgK > maxLgK || mode > denseMode {
		return nil, errDamaged
	}
	if len(data) < headerBytes[mode] || 4*int(data[atHeaderInts]&0x3f) != headerBytes[mode] {
		return nil, errDamaged
	}
	s, body := newSparse(lgK), data[headerBytes[mode]:]
	var isSound bool
	switch mode {
	case listMode:
		var coupons []uint32
		coupons, isSound = readCoupons(body, int64(data[atListCount]), int64(data[atListCount]))
		s.addAll(coupons)
	case setMode:
		isSound = s.readSet(data, body)
	default:
		isSound = s.readDense(data, body)
	}
	if !isSound {
		return nil, errDamaged
	}
	return s, nil
}

// readCoupons reads a table of so many places, of which count are not free.
func readCoupons(body []byte, places, count int64) (coupons []uint32, isSound bool) {
	if places > int64(len(body)/4) {
		return nil, false
	}
	coupons = make([]uint32, places)
	for i := range coupons {
		coupons[i] = le.Uint32(body[4*i:])
		if coupons[i] > slotMask {
			count--
		} else if coupons[i] != 0 {
			return nil, false
		}
	}
	return coupons, count == 0
}

// readTable reads the coupons whose count is at that place of the header.
func readTable(header, body []byte, atCount int) (coupons []uint32, isSound bool) {
	count := int64(le.Uint32(header[atCount:]))
	if header[atFlags]&flagCompact != 0 || count == 0 {
		return readCoupons(body, count, count)
	}
	return readCoupons(body, 1<<min(header[atLgTable], 32), count)
}

func (s *sketch) readSet(header, body []byte) (isSound bool) {
	coupons, isSound := readTable(header, body, atSetCount)
	if !isSound || s.lgK < lgFirstSetSize+lgRegistersPerCoupon {
		return false
	}
	s.coupons = make([]uint32, 1<<lgFirstSetSize)
	s.addAll(coupons)
	if header[atFlags]&flagCompact != 0 || len(coupons) != len(s.coupons) {
		return true
	}
	// An updatable set keeps its places.
	if s.count != int(le.Uint32(header[atSetCount:])) {
		return false
	}
	s.coupons = coupons
	for at, coupon := range coupons {
		if coupon != 0 && int(s.placeOf(coupon)) != at {
			return false
		}
	}
	return true
}

func (s *sketch) readDense(header, body []byte) (isSound bool) {
	size, width := 1<<s.lgK, header[atMode]>>2&3
	if width > hll8 || len(body) < [...]int{hll4: size / 2, hll6: size*3/4 + 1, hll8: size}[width] {
		return false
	}
	s.coupons, s.registers = nil, make([]byte, size)
	switch width {
	case hll4:
		if !s.readNibbles(header, body) {
			return false
		}
	case hll6:
		for slot := range s.registers {
			s.registers[slot] = byte(le.Uint16(body[6*slot/8:])>>(6*slot%8)) & maxValue
		}
	default:
		copy(s.registers, body)
	}
	if slices.Max(s.registers) > maxValue {
		return false
	}
	s.sumPowers()
	s.running = math.Float64frombits(le.Uint64(header[atRunning:]))
	s.outOfOrder = header[atFlags]&flagOutOfOrder != 0
	return true
}

func (s *sketch) readNibbles(header, body []byte) (isSound bool) {
	exceptions, isSound := readTable(header, body[len(s.registers)/2:], atExceptions)
	if !isSound || header[atLowest] > maxValue {
		return false
	}
	for _, coupon := range exceptions {
		if coupon != 0 {
			s.registers[int(coupon)&(len(s.registers)-1)] = byte(coupon >> slotBits)
		}
	}
	for slot := range s.registers {
		nibble := body[slot/2] >> (slot % 2 * 4) & 0xf
		if nibble != exception {
			s.registers[slot] = header[atLowest] + nibble
		} else if s.registers[slot] == 0 {
			return false
		}
	}
	return true
}

// bytes returns the compact form, as HLL_4.
func (s *sketch) bytes() []byte {
	if s.isDense() {
		return s.denseBytes()
	}
	var data []byte
	if s.isList() {
		data = s.header(listMode)
		data[atListCount] = byte(s.count)
	} else {
		data = s.header(setMode)
		le.PutUint32(data[atSetCount:], uint32(s.count))
	}
	data[atLgTable] = byte(bits.TrailingZeros(uint(len(s.coupons))))
	if s.count == 0 {
		data[atFlags] |= flagEmpty
	}
	for _, coupon := range s.coupons {
		if coupon != 0 {
			data = le.AppendUint32(data, coupon)
		}
	}
	return data
}

func (s *sketch) header(mode byte) []byte {
	header := make([]byte, headerBytes[mode])
	header[atHeaderInts] = byte(len(header) / 4)
	header[atVersion] = serialVersion
	header[atFamily] = family
	header[atLgK] = byte(s.lgK)
	header[atFlags] = flagCompact
	header[atMode] = mode | hll4<<2
	return header
}

func (s *sketch) denseBytes() []byte {
	data, lowest := s.header(denseMode), slices.Min(s.registers)
	if s.outOfOrder {
		data[atFlags] |= flagOutOfOrder
	}
	data[atLowest] = lowest
	le.PutUint64(data[atRunning:], math.Float64bits(s.running))
	le.PutUint64(data[atPowers:], math.Float64bits(s.powers[0]))
	le.PutUint64(data[atPowers+8:], math.Float64bits(s.powers[1]))
	le.PutUint32(data[atLowestCount:], uint32(s.histogram()[lowest]))

	nibbles := make([]byte, len(s.registers)/2)
	var exceptions []byte
	for slot, value := range s.registers {
		nibble := min(value-lowest, exception)
		nibbles[slot/2] |= nibble << (slot % 2 * 4)
		if nibble == exception {
			exceptions = le.AppendUint32(exceptions, uint32(value)<<slotBits|uint32(slot))
		}
	}
	if count := len(exceptions) / 4; count > 0 {
		lgTable := lgFirstExceptions[s.lgK]
		for 4*count > 3<<lgTable {
			lgTable++
		}
		data[atLgTable] = byte(lgTable)
		le.PutUint32(data[atExceptions:], uint32(count))
	}
	return slices.Concat(data, nibbles, exceptions)
}
