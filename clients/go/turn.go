package retryd

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	lookAgainDelay         = 50 * time.Millisecond // For a source that waits for a commit or a key.
	disorderReportInterval = time.Minute
)

// handleNext returns 0 if the partition can go on at once, or else how long the next poll may take.
func (l *loop) handleNext(ctx context.Context, p *partition) (wait time.Duration, err error) {
	l.turn.Lock()
	defer l.turn.Unlock()
	if err := ctx.Err(); err != nil || p.owned.Err() != nil {
		return pollTimeout, err
	}
	isHeld := p.isHeld()
	if wait = pollTimeout; !isHeld && len(p.unread) > 0 {
		wait, err = l.take(ctx, p, p.unread[0])
	}
	// A partition left unpaused has no unread records, which bounds how many can pile up.
	if wait > 0 {
		p.setPaused(isHeld || len(p.unread) > 0)
	}
	return wait, err
}

// take deals with the partition's first unread record, unless that must wait. It returns as handleNext does.
func (l *loop) take(ctx context.Context, p *partition, record *kgo.Record) (wait time.Duration, err error) {
	isSource := p.pair != nil && p == p.pair.source
	if isSource && !l.ordering.mayRead(p.pair, record) {
		return lookAgainDelay, nil
	}
	at := offsetOf(record) // The handler may change the record.
	if d := l.read(record); d != nil {
		var isTaken bool
		if isTaken, wait, err = l.deliver(ctx, p, d, at); !isTaken {
			return wait, err
		}
	} else if isSource {
		p.pair.table.next = at.Offset + 1
	}
	p.unread[0], p.unread = nil, p.unread[1:]
	at.Offset++
	p.moveTo(at)
	return wait, nil
}

func (l *loop) deliver(ctx context.Context, p *partition, d *Delivery, at kgo.EpochOffset) (isTaken bool, wait time.Duration, err error) {
	var table *table
	var capacity int
	if p.pair != nil {
		table, capacity = p.pair.table, tableCapacity(l.ordering.roomBytes)
	}
	action := table.admit(d, capacity)
	now := time.Now()
	if table != nil && !d.isFromOwnTopic {
		l.ordering.noteFull(p.pair, action == waitForRoom)
		if action == waitForRoom || action == follow && p.pair.chase.shouldWait(table, d, now) {
			return false, lookAgainDelay, nil
		}
	}
	if action == callHandler && !d.isFromOwnTopic {
		if wait := l.pace.wait(now); wait > 0 {
			return false, wait, nil
		}
		l.pace.lastCall = now
	}
	if d.base.Order != nil {
		l.reportOrder(table, d, now)
	}

	var f *failure
	if action == callHandler {
		d.showOriginal()
		if f = l.call(ctx, l.handler, d); f == nil {
			l.emit(p.event(Handled, nil))
		} else if ctx.Err() != nil {
			return false, 0, ctx.Err()
		}
		if now = time.Now(); !f.isUnavailable("") {
			l.pace.speedUp(now)
		} else if l.pace.slowDown(now, d.base.Outage == nil); l.pace.isWary() && !d.isFromOwnTopic {
			wait = time.Millisecond // A call that hangs uses up the wait, and the own topics need their turn.
		}
	}
	out := l.settle(table, d, action, f, now)
	l.publisher.answer(out.receipt)
	if out.wrapper != nil {
		err = l.publisher.start(p.owned, d.readFrom, out.wrapper, p.fail(at))
	}
	return err == nil, wait, err
}

func (l *loop) reportOrder(table *table, d *Delivery, now time.Time) {
	if d.isFromOldService() {
		l.oldServiceError.Do(func() {
			l.log.Error("retryd: the service is too old for key order, so waiting records go round once a second: upgrade it")
		})
	}
	if !table.covers(d.base.Order) && now.Sub(l.reportedDisorder) >= disorderReportInterval {
		l.reportedDisorder = now
		l.log.With(logIDs(d.ID, d.RequestID)...).
			Warn("retryd: handling records in any order, since they are of another epoch or Ordered is off")
	}
}
