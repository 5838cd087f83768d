package retryd

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A pair is a source partition and the own partition of the same number, under order.
// It is guarded by loop.turn.
type pair struct {
	source, own *partition
	table       *table // Nil until the source's first record, if the commit had none.
	// Whether the table's epoch is committed, and the room is known. The source waits for that.
	isSaved bool
	chase   chase

	unsafe    *snapshot // One that waits for acknowledgements.
	committed snapshot

	isFull       bool
	reportedFull time.Time
}

// A snapshot is what to commit for a pair, as it stood at one moment.
type snapshot struct {
	pair        *pair
	table       *table
	text        string
	source, own kgo.EpochOffset
	// How many wrappers each partition had started.
	sourceWrappers, ownWrappers int
}

func (p *pair) snapshot() *snapshot {
	s := &snapshot{pair: p, table: p.table}
	s.source, s.sourceWrappers = p.source.progress()
	s.own, s.ownWrappers = p.own.progress()
	if p.table != nil {
		s.text = p.table.text(s.own.Offset)
	}
	return s
}

func (s *snapshot) isSafe() bool {
	return s.pair.source.hasAcknowledged(s.sourceWrappers) && s.pair.own.hasAcknowledged(s.ownWrappers)
}

// toCommit returns the latest snapshot whose wrappers are all acknowledged, or nil if there is no new one.
// It keeps an older one at hand, since under steady failures the present moment is never safe.
func (p *pair) toCommit() *snapshot {
	now, older := p.snapshot(), p.unsafe
	switch {
	case *now == p.committed:
		return nil
	case now.isSafe():
		p.unsafe = nil
		return now
	case older == nil || older.isSafe():
		p.unsafe = now
		return older
	}
	return nil
}
