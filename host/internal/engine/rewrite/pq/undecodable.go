package pq

import "maintd/host/internal/base/fault"

// Undecodable is the error for a panic while a file was read. The fault may be maintd's, so it claims no damage.
func Undecodable(cause any) error {
	return fault.Unsupportedf("maintd could not decode it (%v); if another engine can, please report this", cause)
}
