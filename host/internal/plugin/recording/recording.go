// Package recording keeps a strategy's request in a file, to run it again.
package recording

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"maintd/abi"
	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/text"
	"maintd/host/internal/plugin/strategy"
	"maintd/internal/wire"
)

const (
	version     = 1
	largestFile = 2 << 30
)

// Recording is one request, with its options as the user wrote them. Exactly one
// of Plan and Stats is set.
type Recording struct {
	Plan  *abi.PlanRequest
	Stats *abi.StatsRequest
	// Columns are the file columns that Plan was made with.
	Columns []abi.Column
}

// stored holds a plan request in the columnar encoding, as JSON's does not tell
// an absent column from one of unknown values.
type stored struct {
	Version int               `json:"maintd_recording"`
	Columns []abi.Column      `json:"columns,omitempty"`
	Plan    json.RawMessage   `json:"plan_request,omitempty"`
	Data    []byte            `json:"data,omitempty"`
	Stats   *abi.StatsRequest `json:"stats_request,omitempty"`
}

// Save writes a file that only its owner can read, as bounds are table data.
func (r Recording) Save(path string) (err error) {
	s := stored{Version: version, Columns: r.Columns, Stats: r.Stats}
	if r.Plan != nil {
		if s.Plan, s.Data, err = wire.EncodeRequest(r.Plan, abi.Columnar); err != nil {
			return err
		}
	}
	content, err := json.MarshalIndent(s, "", "  ")
	if err == nil && len(content) >= largestFile {
		err = fmt.Errorf("it is over the limit of %s; select fewer partitions", text.Size(largestFile))
	}
	if err == nil {
		err = os.WriteFile(path, append(content, '\n'), 0o600)
	}
	if err != nil {
		return fmt.Errorf("save the request: %w", err)
	}
	return nil
}

// Load reads what Save wrote.
func Load(path string) (Recording, error) {
	file, err := os.Open(path)
	if err != nil {
		return Recording{}, fault.Usagef("%w", err)
	}
	defer file.Close()
	r, err := decode(io.LimitReader(file, largestFile))
	if err != nil {
		return r, fault.Usagef("%s is not a recording that this maintd can read: %w; make one with `maintd plan --record`", path, err)
	}
	return r, nil
}

func decode(from io.Reader) (r Recording, err error) {
	var s stored
	if err := json.NewDecoder(from).Decode(&s); err != nil {
		return r, err
	}
	switch {
	case s.Version != version:
		return r, fmt.Errorf("its version is %d, not %d", s.Version, version)
	case (s.Plan == nil) == (s.Stats == nil):
		return r, errors.New("it must hold one request")
	case s.Stats != nil:
		return Recording{Stats: s.Stats}, nil
	}
	var stated struct {
		DataLen int `json:"data_len"`
	}
	if json.Unmarshal(s.Plan, &stated) != nil || stated.DataLen != len(s.Data) {
		return r, errors.New("its file columns are cut short")
	}
	r.Columns = s.Columns
	r.Plan, err = wire.DecodeRequest(s.Plan, bytes.NewReader(s.Data))
	return r, err
}

// To returns a planner that saves each request before it asks the given one, so
// that a request which crashes it is kept.
func To(path string, planner strategy.Planner) strategy.Planner { return recorder{planner, path} }

type recorder struct {
	strategy.Planner
	path string
}

// Describe also asks for levels, which checking a replayed plan takes.
func (r recorder) Describe() abi.Description {
	d := r.Planner.Describe()
	d.OptionalColumns = append(slices.Clip(d.OptionalColumns), abi.ColumnLevel)
	return d
}

func (r recorder) Plan(ctx context.Context, request *abi.PlanRequest) (*abi.Plan, error) {
	columns := slices.DeleteFunc(wire.KnownColumns(), func(c abi.Column) bool { return !r.Describe().Wants(c) })
	if err := (Recording{Plan: request, Columns: columns}).Save(r.path); err != nil {
		return nil, err
	}
	return r.Planner.Plan(ctx, request)
}
