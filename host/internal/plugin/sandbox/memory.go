package sandbox

import (
	"syscall"

	"github.com/tetratelabs/wazero/experimental"
)

// budget allocates the linear memories of one instance, the guest's and the
// Extism kernel's, from one cap. It reserves address space and commits pages as
// they are needed, so growing copies nothing and release returns everything.
type budget struct {
	left     uint64
	exceeded bool
	memories []*linearMemory
}

func (b *budget) Allocate(_, limit uint64) experimental.LinearMemory {
	m := &linearMemory{budget: b}
	if size := min(limit, b.left); size > 0 {
		// Without a reservation, every attempt to grow is refused.
		m.reserved, _ = syscall.Mmap(-1, 0, int(size), syscall.PROT_NONE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	}
	b.memories = append(b.memories, m)
	return m
}

func (b *budget) release() {
	for _, m := range b.memories {
		if m.reserved != nil {
			_ = syscall.Munmap(m.reserved)
		}
	}
	b.memories = nil
}

type linearMemory struct {
	budget    *budget
	reserved  []byte
	committed uint64
}

func (m *linearMemory) Reallocate(size uint64) []byte {
	if size > m.committed {
		more := size - m.committed
		if more > m.budget.left || size > uint64(len(m.reserved)) ||
			syscall.Mprotect(m.reserved[m.committed:size], syscall.PROT_READ|syscall.PROT_WRITE) != nil {
			m.budget.exceeded = true
			return nil
		}
		m.budget.left -= more
		m.committed = size
	}
	return m.reserved[:size:size]
}

// Free leaves the unmapping to release: a guest that exits closes its module
// while its code is still on the stack.
func (*linearMemory) Free() {}
