// Package sharedmap reads and writes Paimon's shared shredding of maps. A top-level map with
// string keys is then a struct of
//
//   - __field_mapping, which says for each row whose value each column holds,
//   - the columns __col_0, __col_1 and so on, and
//   - __overflow, a map of the entries that found no column.
//
// Keys are stored as ids. Their dictionary is in the footer, as metadata of an Arrow schema.
// Between a task's reader and its writer, a map is always a plain one.
package sharedmap

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/parquet/compress"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/pq"
)

// FooterKey names the entry of a Parquet footer that describes the maps.
const FooterKey = "ARROW:schema"

const (
	layoutKey  = "paimon.map.storage-layout"
	layoutName = "shared-shredding"
	keyPrefix  = "paimon.map.shared-shredding."
	version    = "1"

	// maxDictionaryBytes limits the keys of one map in one file, as JSON.
	maxDictionaryBytes = 256 << 20
	// maxMessageBytes limits what a footer says about all its maps, with their keys compressed.
	// In base 64, that stays below the 100 MB that Java allows a footer.
	maxMessageBytes = 64 << 20
	// prefixBytes come before the message: a marker and its length.
	prefixBytes = 8
	// dictionaryFactor is about how much more memory the keys take once parsed.
	dictionaryFactor = 12
)

var errFooter = errors.New("what its footer says about its shredded maps is malformed")

// description is what a footer says about one map.
type description map[string]string

// parseFooter returns the descriptions of the shredded maps, by column.
func parseFooter(entry []byte) (map[string]description, error) {
	message, err := base64.StdEncoding.AppendDecode(nil, entry)
	if err != nil || len(message) < prefixBytes || messageBytes(message) > len(message) {
		return nil, errFooter
	}
	if messageBytes(message) > maxMessageBytes {
		return nil, errManyKeysRead
	}
	reader, err := ipc.NewReader(bytes.NewReader(message), ipc.WithMetadataSizeLimit(maxMessageBytes))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errFooter, err)
	}
	defer reader.Release()
	described := map[string]description{}
	for _, field := range reader.Schema().Fields() {
		if metadata := field.Metadata.ToMap(); metadata[layoutKey] == layoutName {
			described[field.Name] = metadata
		}
	}
	return described, nil
}

func messageBytes(prefixed []byte) int { return int(binary.LittleEndian.Uint32(prefixed[4:])) }

// keys returns the dictionary, by id. It first calls charge with what that will take.
func (d description) keys(charge func(bytes int64) error) (map[int64][]byte, error) {
	if got := d[keyPrefix+"version"]; got != version {
		return nil, fault.Unsupportedf("it shreds a map in version %q, which maintd does not know", got)
	}
	size, err := d.dictionaryBytes()
	if err != nil {
		return nil, err
	}
	if err := charge(dictionaryFactor * int64(size)); err != nil {
		return nil, err
	}
	var stored []byte
	for _, character := range d[keyPrefix+"field-dict"] { // one for each byte
		stored = append(stored, byte(character))
	}
	text, err := decompress(cmp.Or(d[keyPrefix+"field-dict-compression"], "zstd"), stored, size)
	if err != nil {
		return nil, err
	}
	var ids map[string]int64
	if err := json.Unmarshal(text, &ids); err != nil {
		return nil, fmt.Errorf("%w: %w", errFooter, err)
	}
	keys := make(map[int64][]byte, len(ids))
	for key, id := range ids {
		keys[id] = []byte(key)
	}
	if len(keys) != len(ids) {
		return nil, errFooter
	}
	return keys, nil
}

func (d description) dictionaryBytes() (int, error) {
	size, err := strconv.Atoi(d[keyPrefix+"field-dict-original-size"])
	switch {
	case err != nil || size < 0:
		return 0, errFooter
	case size > maxDictionaryBytes:
		return 0, errManyKeysRead
	}
	return size, nil
}

var (
	keyLimits = fmt.Sprintf("maintd's limit of %d MiB for one map, or of %d MiB in the footer for all",
		maxDictionaryBytes>>20, maxMessageBytes>>20)
	errManyKeysRead = fault.Unsupportedf("the distinct keys of its shredded maps exceed %s", keyLimits)
	// ErrManyKeys is the failure to write a footer. No one input is at fault.
	ErrManyKeys = fault.Unsupportedf("together, the distinct keys of the shredded maps exceed %s; "+
		"compact fewer files at once, or stop shredding the map", keyLimits)
)

func decompress(compression string, stored []byte, size int) ([]byte, error) {
	text := make([]byte, size)
	switch compression {
	case "none":
		return stored, nil
	case "zstd":
		return text, pq.Decompress(compress.Codecs.Zstd, text, stored)
	case "lz4":
		const lengthsBytes = 8
		return text, pq.Decompress(compress.Codecs.Lz4Raw, text, stored[min(len(stored), lengthsBytes):])
	default:
		return nil, fault.Unsupportedf("it compresses the keys of a map with %q, which maintd does not know", compression)
	}
}

// describe sums up the rows that were placed so far.
func (p *placer) describe() (description, error) {
	columns, overflow := map[int][]int32{}, []int{}
	for id, key := range p.keys {
		if len(key.columns) > 0 {
			columns[id] = key.columns
		}
		if key.overflows {
			overflow = append(overflow, id)
		}
	}
	dictionary, err := json.Marshal(p.ids)
	if err != nil {
		return nil, err
	}
	if len(dictionary) > maxDictionaryBytes {
		return nil, ErrManyKeys
	}
	codec, err := compress.GetCodec(compress.Codecs.Zstd)
	if err != nil {
		return nil, err
	}
	var stored []rune
	for _, b := range codec.Encode(nil, dictionary) {
		stored = append(stored, rune(b))
	}
	columnsText, columnsErr := json.Marshal(columns)
	overflowText, overflowErr := json.Marshal(overflow)
	return description{
		layoutKey:                              layoutName,
		keyPrefix + "version":                  version,
		keyPrefix + "field-dict":               string(stored),
		keyPrefix + "field-dict-compression":   "zstd",
		keyPrefix + "field-dict-original-size": strconv.Itoa(len(dictionary)),
		keyPrefix + "field-columns":            string(columnsText),
		keyPrefix + "overflow-set":             string(overflowText),
		keyPrefix + "num-columns":              strconv.Itoa(p.Columns),
		keyPrefix + "max-row-width":            strconv.Itoa(p.widestRow),
	}, errors.Join(columnsErr, overflowErr)
}

// encodeFooter lists all columns, since Arrow's readers ignore a schema that lacks some.
func encodeFooter(layout *column.Layout, described map[string]description) ([]byte, error) {
	fields := arrowFields(layout.Root)
	for i := range fields {
		fields[i].Metadata = arrow.MetadataFrom(described[fields[i].Name])
	}
	var message bytes.Buffer
	if err := ipc.NewWriter(&message, ipc.WithSchema(arrow.NewSchema(fields, nil))).Close(); err != nil {
		return nil, err
	}
	if messageBytes(message.Bytes()) > maxMessageBytes {
		return nil, ErrManyKeys
	}
	return base64.StdEncoding.AppendEncode(nil, message.Bytes()), nil
}

func arrowFields(n *column.Node) []arrow.Field {
	fields := make([]arrow.Field, len(n.Children))
	for i, child := range n.Children {
		fields[i] = arrow.Field{Name: child.Name, Type: arrowType(child), Nullable: child.Optional}
	}
	return fields
}

var arrowTypes = map[schema.Kind]arrow.DataType{
	schema.Boolean: arrow.FixedWidthTypes.Boolean, schema.Int8: arrow.PrimitiveTypes.Int8,
	schema.Int16: arrow.PrimitiveTypes.Int16, schema.Int32: arrow.PrimitiveTypes.Int32,
	schema.Int64: arrow.PrimitiveTypes.Int64, schema.Float: arrow.PrimitiveTypes.Float32,
	schema.Double: arrow.PrimitiveTypes.Float64, schema.Date: arrow.FixedWidthTypes.Date32,
	schema.Time: arrow.FixedWidthTypes.Time32ms, schema.String: arrow.BinaryTypes.String,
}

func arrowType(n *column.Node) arrow.DataType {
	switch parts := arrowFields(n); {
	case n.Kind == schema.List:
		return arrow.ListOfField(parts[0])
	case n.Kind == schema.Map:
		return arrow.MapOf(parts[0].Type, parts[1].Type)
	case n.Leaf == nil:
		return arrow.StructOf(parts...)
	case n.Kind == schema.Decimal:
		return &arrow.Decimal128Type{Precision: int32(n.Leaf.Type.Precision), Scale: int32(n.Leaf.Type.Scale)}
	case n.Kind == schema.Timestamp:
		return &arrow.TimestampType{Unit: arrow.TimeUnit(n.Leaf.Type.Precision / 3)}
	case n.Kind == schema.TimestampTZ:
		return &arrow.TimestampType{Unit: arrow.TimeUnit(n.Leaf.Type.Precision / 3), TimeZone: "UTC"}
	default:
		return cmp.Or(arrowTypes[n.Kind], arrow.DataType(arrow.BinaryTypes.Binary))
	}
}
