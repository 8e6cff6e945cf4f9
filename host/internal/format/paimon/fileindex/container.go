package fileindex

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"

	"maintd/host/internal/base/text"
)

const (
	magic            = 1493475289347502
	containerVersion = 1

	maxNameBytes = math.MaxUint16
	// maxBodyBytes leaves room for the head within offsets of 32 bits.
	maxBodyBytes = 2000 << 20
)

// finished is the body of one index.
type finished struct {
	*definition
	body *buffer
}

// container joins a file's indexes, behind a head that says where each is.
func container(indexes []finished) [][]byte {
	byName := map[string][]finished{}
	for _, index := range indexes {
		byName[index.name] = append(byName[index.name], index)
	}
	// Offsets count from the start of the head, so it is laid out once to be measured.
	head, _ := layOut(byName, 0)
	head, bodies := layOut(byName, len(head))
	return append([][]byte{head}, bodies...)
}

func layOut(byName map[string][]finished, headBytes int) (head []byte, bodies [][]byte) {
	putInt := func(value int) { head = binary.BigEndian.AppendUint32(head, uint32(value)) }
	putName := func(name string) {
		encoded := text.ModifiedUTF8(name)
		head = append(binary.BigEndian.AppendUint16(head, uint16(len(encoded))), encoded...)
	}
	head = binary.BigEndian.AppendUint64(head, magic)
	putInt(containerVersion)
	putInt(headBytes)
	putInt(len(byName))
	offset := headBytes
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		putName(name)
		putInt(len(byName[name]))
		for _, index := range byName[name] {
			putName(index.kind)
			putInt(offset)
			putInt(index.body.size)
			offset += index.body.size
			bodies = append(bodies, index.body.parts...)
		}
	}
	putInt(0) // the length of a part that later versions may use
	return head, bodies
}
