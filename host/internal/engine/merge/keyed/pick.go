package keyed

import "slices"

// picker is the engines under which one of a key's versions wins.
type picker struct {
	rules *Rules
	shape *shape
	out   *output
}

func (p picker) reduce(versions []record) error {
	if p.rules.IgnoreRetractions {
		versions = slices.DeleteFunc(versions, p.shape.retracts)
	}
	switch {
	case len(versions) == 0:
	case p.rules.Engine == Deduplicate:
		p.out.copyOne(slices.MaxFunc(versions, p.shape.compareVersions))
	case slices.ContainsFunc(versions, p.shape.retracts):
		return p.shape.about(versions[0], errRetraction)
	default:
		p.out.copyOne(slices.MinFunc(versions, p.shape.compareVersions))
	}
	return nil
}
