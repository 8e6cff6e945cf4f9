package keyed

import "slices"

// picker is the engines under which one of a key's versions wins.
type picker struct {
	rules *Rules
	shape *shape
	out   *output
}

func (p picker) reduce(versions []record) error {
	winner, err := p.pick(versions)
	if winner.exists() {
		p.out.copyOne(winner)
	}
	return err
}

// pick returns no record if all the versions are ignored.
func (p picker) pick(versions []record) (record, error) {
	if p.rules.IgnoreRetractions {
		versions = slices.DeleteFunc(versions, p.shape.retracts)
	}
	switch {
	case len(versions) == 0:
		return record{}, nil
	case p.rules.Engine == Deduplicate:
		return slices.MaxFunc(versions, p.shape.compareVersions), nil
	case slices.ContainsFunc(versions, p.shape.retracts):
		return record{}, p.shape.about(versions[0], errRetraction)
	default:
		return slices.MinFunc(versions, p.shape.compareVersions), nil
	}
}
