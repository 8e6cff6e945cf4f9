package compact

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/job"
	"maintd/host/internal/table"
)

const ambiguousCode = "ambiguous_columns"

// rewritePart runs one task. Only its footer shows that readers disagree about a file, so
// it is here that such files are left out, and the task is run again on the others.
func rewritePart(ctx context.Context, engine *rewrite.Engine, rewriter table.Rewriter, part table.Group, progress func(int64)) (table.Rewritten, job.Skips, error) {
	done, err := runPart(ctx, engine, rewriter, part, progress)
	if _, isAmbiguous := errors.AsType[*rewrite.AmbiguousError](err); !isAmbiguous || part.Unit.Order != table.Unordered {
		return done, nil, err
	}
	rest, skipped, findErr := withoutAmbiguous(ctx, engine, rewriter, part)
	if findErr != nil {
		return done, nil, fmt.Errorf("rewriting %s: %w", Place(part.Unit), findErr)
	}
	if len(skipped) == 0 { // It was a delete file.
		return done, nil, err
	}
	if len(rest.Files) > 0 && !promisesGain(rest, expectedOutputs(job.TotalSize(rest.Files), rest.Sizes)) {
		skipped.Add(noGain, rest.Files...)
		rest.Files = nil
	}
	if len(rest.Files) == 0 {
		return table.Rewritten{Group: rest}, skipped, nil
	}
	done, err = runPart(ctx, engine, rewriter, rest, progress)
	return done, skipped, err
}

func withoutAmbiguous(ctx context.Context, engine *rewrite.Engine, rewriter table.Rewriter, part table.Group) (rest table.Group, skipped job.Skips, _ error) {
	task, err := rewriter.EngineTask(ctx, part)
	if err != nil {
		return part, nil, err
	}
	reasons, err := engine.FindAmbiguous(ctx, task)
	if err != nil {
		return part, nil, err
	}
	for _, file := range part.Files {
		if reason, isAmbiguous := reasons[file.Location]; isAmbiguous {
			skipped.Add(table.Skip{Code: ambiguousCode, Reason: reason}, file)
		}
	}
	rest = without(part, skipped)
	// Without those files, the others may turn out to be sorted already.
	prepared, err := rewriter.Prepare(rest)
	if len(prepared.Parts) == 1 {
		rest.Gain = prepared.Parts[0].Gain
	}
	return rest, skipped, err
}

// without returns a part less its skipped files.
func without(part table.Group, skipped job.Skips) table.Group {
	gone := map[string]bool{}
	for _, skip := range skipped {
		for _, location := range skip.Files {
			gone[location] = true
		}
	}
	part.Files = slices.DeleteFunc(slices.Clone(part.Files), func(file *table.File) bool { return gone[file.Location] })
	return part
}
