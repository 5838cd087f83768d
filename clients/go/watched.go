package retryd

import (
	"context"
	"sync"
)

// A watched is a mutex whose state can be waited on, as with sync.Cond, until a context ends.
type watched struct {
	sync.Mutex
	changed chan struct{} // Nil while nobody waits.
}

// notify wakes the waiters. The caller holds the lock.
func (w *watched) notify() {
	if w.changed != nil {
		close(w.changed)
		w.changed = nil
	}
}

// await returns nil once condition is true, or ctx's error. The caller holds the lock, which is
// released while it waits.
func (w *watched) await(ctx context.Context, condition func() bool) error {
	for !condition() {
		if err := ctx.Err(); err != nil {
			return err
		}
		if w.changed == nil {
			w.changed = make(chan struct{})
		}
		changed := w.changed
		w.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		w.Lock()
	}
	return nil
}
