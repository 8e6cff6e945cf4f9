// Command compactonly is a policy that holds compact back, and mentions no other job.
package main

import (
	"maintd/abi"
	"maintd/abi/guest"
)

func init() {
	guest.Export(abi.Strategy{
		Description: abi.Description{Name: "compactonly", Version: "1"},
		Stats: func(*abi.StatsRequest) (*abi.StatsReply, error) {
			return &abi.StatsReply{NotDue: []abi.NotDueJob{{Job: "compact", Reason: "not today"}}}, nil
		},
	})
}

func main() { guest.Serve() }
