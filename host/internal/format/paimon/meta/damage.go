package meta

import (
	"errors"
	"fmt"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/store"
)

// DamageHandler returns nil to go on without a file. It must be safe for concurrent use.
type DamageHandler func(*DamagedError) error

// FailOnDamage is the DamageHandler that ignores nothing.
func FailOnDamage(damage *DamagedError) error { return damage }

// DamagedError is a metadata file that storage delivered, but that cannot be decoded.
type DamagedError struct {
	Location string
	Cause    error
	// whileReading words the message as a failed read.
	whileReading bool
}

func (e *DamagedError) Error() string {
	if e.whileReading {
		return fmt.Sprintf("reading %s: %v", e.Location, e.Cause)
	}
	return fmt.Sprintf("%s is damaged: %v", e.Location, e.Cause)
}

func (e *DamagedError) Unwrap() error { return e.Cause }

// IsLoss reports whether a file is missing or damaged, as opposed to a failure of the storage.
func IsLoss(err error) bool {
	_, damaged := errors.AsType[*DamagedError](err)
	return (damaged || errors.Is(err, store.ErrNotFound)) && fault.ClassOf(err) != fault.Conflict
}
