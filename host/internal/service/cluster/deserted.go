package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.temporal.io/api/enums/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"maintd/host/internal/base/fault"
)

var errNoWorker = errors.New("no worker is running; start `maintd worker`")

func isBeingWorkedOn(state *workflowservice.DescribeWorkflowExecutionResponse) bool {
	return slices.ContainsFunc(state.GetPendingActivities(), func(activity *workflowpb.PendingActivityInfo) bool {
		return activity.GetState() != enums.PENDING_ACTIVITY_STATE_SCHEDULED
	})
}

// endIfDeserted terminates a workflow that has no worker to wait for, and then returns
// the job's error. It returns nil if the job should wait on.
func (c *Client) endIfDeserted(ctx context.Context, run client.WorkflowRun, state *workflowservice.DescribeWorkflowExecutionResponse) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// A busy worker stops polling for activities, but not for workflows.
	queue, err := c.temporal.DescribeTaskQueue(ctx, c.settings.TaskQueue, enums.TASK_QUEUE_TYPE_WORKFLOW)
	deserted := err == nil && len(queue.GetPollers()) == 0
	terminated := deserted && c.temporal.TerminateWorkflow(ctx, run.GetID(), run.GetRunID(), errNoWorker.Error()) == nil
	if !terminated {
		return nil
	}
	// These are the workflow's start and the scheduling of its first task.
	const eventsBeforeAnyWorker = 2
	if state.GetWorkflowExecutionInfo().GetHistoryLength() > eventsBeforeAnyWorker {
		return fault.Unknownf("the job's workers left it, perhaps after a commit, and %w", errNoWorker)
	}
	return fmt.Errorf("the job waited %s on task queue %s: %w", c.workerPatience, c.settings.TaskQueue, errNoWorker)
}
