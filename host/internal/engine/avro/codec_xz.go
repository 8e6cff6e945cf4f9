package avro

import (
	"bytes"
	"encoding/binary"
	"io"

	"github.com/ulikunitz/xz/lzma"

	"maintd/host/internal/base/fault"
)

// maxXZDictionary is the dictionary of xz's highest level.
const maxXZDictionary = 64 << 20

// openXZ reads a stream of one block with one filter, which is what Avro's writers make. It reads the
// headers itself, because the library would allocate a dictionary of any size that they ask for.
func openXZ(data []byte) (io.Reader, error) {
	const (
		streamHeaderSize, streamFooterSize = 12, 12
		hasSizes, furtherFilters           = 0xc0, 0x03
		lzma2Filter                        = "\x21\x01"
	)
	if !bytes.HasPrefix(data, []byte("\xfd7zXZ\x00")) || !bytes.HasSuffix(data, []byte("YZ")) ||
		len(data) < streamHeaderSize+streamFooterSize {
		return nil, errDamaged
	}
	footer := len(data) - streamFooterSize
	index := int64(footer) - 4*(int64(binary.LittleEndian.Uint32(data[footer+4:]))+1)
	content := streamHeaderSize + 4*(int64(data[streamHeaderSize])+1)
	if index < content {
		return nil, errDamaged
	}
	blocks, flags := data[index+1], data[streamHeaderSize+1]
	header := cursor{data: data[streamHeaderSize+2 : content]}
	for sizes := flags & hasSizes; sizes != 0; sizes &= sizes - 1 {
		header.long()
	}
	filter := header.take(3)
	if header.failed {
		return nil, errDamaged
	}
	dictionary, err := lzma.DecodeDictCap(filter[2])
	if blocks != 1 || flags&furtherFilters != 0 || string(filter[:2]) != lzma2Filter || err != nil || dictionary > maxXZDictionary {
		return nil, fault.Unsupportedf("xz is read only as one LZMA2 block with a dictionary of at most %d MiB", maxXZDictionary>>20)
	}
	return lzma.Reader2Config{DictCap: int(dictionary)}.NewReader2(bytes.NewReader(data[content:index]))
}
