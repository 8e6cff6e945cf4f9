package commit

import (
	"testing"

	"maintd/host/internal/format/paimon/sqllock"
)

func TestALockOutlivesTheCommitUnderIt(t *testing.T) {
	if sqllock.Lifetime < 2*publishTimeout {
		t.Errorf("a lock lasts %v, and a commit up to %v", sqllock.Lifetime, publishTimeout)
	}
}
