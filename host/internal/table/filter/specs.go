package filter

import "maintd/host/internal/table"

// Specs returns the list as text, in which nullName stands for null.
func (ps Partitions) Specs(nullName string) []table.PartitionSpec {
	var specs []table.PartitionSpec
	for _, pairs := range ps {
		spec := table.PartitionSpec{}
		for _, p := range pairs {
			spec[p.key] = p.value
			if p.isNull() {
				spec[p.key] = nullName
			}
		}
		specs = append(specs, spec)
	}
	return specs
}
