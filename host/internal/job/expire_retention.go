package job

import (
	"maps"

	"maintd/host/internal/table"
)

const optionOverrideTable = "override-table"

// ResolveExpireOptions lays what a user typed for one table over the options of its rule.
// A rule may cover tables that its author has never seen, so its retention yields to a
// longer one of the table's. What was typed does not, unless it says so.
func ResolveExpireOptions(rule, typed map[string]string) (ExpireOptions, error) {
	merged := map[string]string{}
	maps.Copy(merged, rule)
	maps.Copy(merged, typed)
	o, err := ParseExpireOptions(merged)

	_, overrideIsTyped := typed[optionOverrideTable]
	yields := func(option string) bool {
		_, isTyped := typed[option]
		return !o.overrideTable && (!isTyped || overrideIsTyped)
	}
	o.retention.AgeIsMinimum = yields("older-than")
	o.retention.CountIsMinimum = yields("retain-last")
	return o, err
}

// Retention is how much history the options ask for.
func (o ExpireOptions) Retention() table.Retention { return o.retention }
