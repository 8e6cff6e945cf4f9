package strategy

import (
	"context"

	"maintd/abi"
)

// Planner chooses files. It is a Plugin, whose plans are checked already, or wraps one.
type Planner interface {
	Name() string
	SHA256() string
	Describe() abi.Description
	Plan(ctx context.Context, request *abi.PlanRequest) (*abi.Plan, error)
}
