// Command stock is a planner as a stock Extism PDK would make it: JSON in and
// out, and nothing from our SDK. It merges each unit's files below a size, and
// it knows keys and columns that the host does not.
package main

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strconv"
)

//go:wasmimport extism:host/env input_length
func inputLength() uint64

//go:wasmimport extism:host/env input_load_u64
func inputLoadU64(offset uint64) uint64

//go:wasmimport extism:host/env alloc
func alloc(length uint64) uint64

//go:wasmimport extism:host/env store_u64
func storeU64(offset, value uint64)

//go:wasmimport extism:host/env output_set
func outputSet(offset, length uint64)

func output(data []byte) int32 {
	length := uint64(len(data))
	data = append(data, make([]byte, 8)...)
	offset := alloc(length + 8)
	for i := uint64(0); i < length; i += 8 {
		storeU64(offset+i, binary.LittleEndian.Uint64(data[i:]))
	}
	outputSet(offset, length)
	return 0
}

//go:wasmexport maintd_describe
func describe() int32 {
	return output([]byte(`{
		"abi": 1, "name": "stock", "kinds": ["planner", "oracle"], "encoding": "json", "scope": "partition",
		"columns": ["path"], "optional_columns": ["temperature"], "features": ["telepathy"], "mascot": {"legs": 4},
		"options": [{"name": "below", "type": "size", "default": "1KiB"}, {"name": "reply", "type": "string"}]
	}`))
}

//go:wasmexport maintd_plan_compaction_v1
func plan() int32 {
	var input []byte
	length := inputLength()
	for i := uint64(0); i < length; i += 8 {
		input = binary.LittleEndian.AppendUint64(input, inputLoadU64(i))
	}
	var req struct {
		Defaults, Options map[string]string
		Units             []struct{ First, Count int }
		Files             []struct {
			Size int
			Path string
		}
	}
	if err := json.Unmarshal(input[:length], &req); err != nil {
		panic(err)
	}
	if reply, ok := req.Options["reply"]; ok {
		return output([]byte(reply))
	}
	below, _ := strconv.Atoi(req.Defaults["below"])
	var groups []map[string]any
	for _, unit := range req.Units {
		var files []int
		for i := unit.First; i < unit.First+unit.Count; i++ {
			if req.Files[i].Size < below {
				files = append(files, i)
			}
		}
		if len(files) > 1 {
			reason := fmt.Sprintf("from %s, one of %d", req.Files[files[0]].Path, len(req.Files))
			groups = append(groups, map[string]any{"files": files, "reason": reason, "mood": "good"})
		}
	}
	reply, _ := json.Marshal(map[string]any{"groups": groups, "horoscope": []int{1}})
	return output(reply)
}

func main() {}
