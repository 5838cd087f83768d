package retryd

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/protobuf/proto"

	"retryd.io/client/internal/retrypb"
)

// OnDead says what a dead letter does to the later records of its key, under [Config.Ordered].
type OnDead int

const (
	// Block, the default, keeps them waiting until the dead letter is replayed or discarded.
	Block OnDead = iota
	// Skip lets them through. A replay of the dead letter then comes out of order.
	Skip
)

const (
	// A service that asks for no receipts would send a follower straight back.
	oldServiceDelayMs = 1000

	chaseInterval = time.Second
	chaseLimit    = 500 * time.Millisecond
)

// An action is what the loop does with a delivery.
type action int

const (
	callHandler action = iota
	finishMarker
	passOver // It is finished already.
	follow   // It goes to the service, to wait for its turn.
	waitForRoom
)

// An outcome is what to publish for a delivery. Either may be nil.
type outcome struct {
	receipt *kgo.Record
	wrapper *retrypb.RetryWrapper
}

// admit changes nothing. The table is nil without order, and before the source's first record.
func (t *table) admit(d *Delivery, capacity int) action {
	if t != nil && !d.isFromOwnTopic {
		return t.admitSource(d.base.Original.Key, capacity)
	}
	order := d.base.Order
	if t.covers(order) {
		switch done := t.done(order.KeyHash); {
		case order.Offset >= t.next:
			return follow
		case order.Offset <= done:
			return passOver
		case order.After != nil && *order.After > done:
			return follow
		}
	}
	if order.GetIsMarker() {
		return finishMarker
	}
	return callHandler
}

func (t *table) admitSource(key []byte, capacity int) action {
	if key == nil || len(t.keys) == 0 {
		return callHandler
	}
	if _, isBlocked := t.keys[keyHash(key)]; isBlocked {
		return follow
	}
	if len(t.keys) >= capacity {
		return waitForRoom
	}
	return callHandler
}

func (t *table) covers(order *retrypb.Order) bool {
	return t != nil && order != nil && order.Epoch == t.epoch
}

// settle notes in the table, which may be nil, that the action was taken. f is how a call failed.
func (r *Retrier) settle(t *table, d *Delivery, taken action, f *failure, now time.Time) outcome {
	var w *retrypb.RetryWrapper
	if taken == follow {
		w = r.follower(d)
	} else if f != nil {
		w = r.nextWrapper(d, *f, now)
	}
	isFinished := taken != passOver && (w == nil || r.isSkipped(w))

	order, done := d.base.Order, int64(0)
	switch {
	case d.isFromOwnTopic && t.covers(order):
		t.settleOwn(order, w, isFinished)
		done = t.done(order.KeyHash)
	case isFinished:
		done = order.GetOffset()
	default:
		done = order.GetOffset() - 1
	}
	if t != nil && !d.isFromOwnTopic {
		t.next = d.readOffset + 1
		if w != nil {
			w.Order = nil
		}
		if !isFinished && w.Original.Key != nil {
			w.Order, w.TargetTopic = t.enter(d), r.ownTopic(d.readFrom.topic)
		}
	}
	return outcome{r.receipt(d, f, done), w}
}

// enter puts a record of the source at the tail of its key, and returns its place.
func (t *table) enter(d *Delivery) *retrypb.Order {
	hash := keyHash(d.base.Original.Key)
	order := &retrypb.Order{KeyHash: hash, Epoch: t.epoch, Partition: d.readFrom.partition, Offset: d.readOffset}
	key, isBlocked := t.keys[hash]
	if isBlocked {
		order.After = new(key.tail)
	} else {
		key.done = order.Offset - 1
	}
	key.tail = order.Offset
	t.keys[hash] = key
	return order
}

func (t *table) settleOwn(order *retrypb.Order, w *retrypb.RetryWrapper, isFinished bool) {
	switch key := t.keys[order.KeyHash]; {
	case order.Offset >= t.next: // The source will bring it again.
		w.Order.After = new(order.Offset)
	case !isFinished:
	case order.Offset >= key.tail:
		delete(t.keys, order.KeyHash)
	default:
		t.keys[order.KeyHash] = blockedKey{done: order.Offset, tail: key.tail}
	}
}

func (r *Retrier) follower(d *Delivery) *retrypb.RetryWrapper {
	w := proto.CloneOf(d.base)
	w.TargetTopic, w.DelayMs = r.ownTopic(d.readFrom.topic), 0
	if d.isFromOldService() {
		w.DelayMs = oldServiceDelayMs
	}
	if w.Outage != nil {
		w.Outage.Failures = 0
	}
	return w
}

// isSkipped tells whether the wrapper is a dead letter that leaves its key's order.
func (r *Retrier) isSkipped(w *retrypb.RetryWrapper) bool {
	return r.onDead == Skip && deadReason(w) != ""
}

func (d *Delivery) isFromOldService() bool {
	return d.base.Order != nil && d.receipt == ""
}

// A chase frees a busy key, whose next record is always read before its last follower is back.
// It times one follower a second.
type chase struct {
	hash   uint64
	offset int64
	since  time.Time
}

// shouldWait tells whether a record of the source had better wait for its key than become a follower.
func (c *chase) shouldWait(t *table, d *Delivery, now time.Time) bool {
	hash, age := keyHash(d.base.Original.Key), now.Sub(c.since)
	if age >= chaseInterval {
		*c = chase{hash, d.readOffset, now}
		return false
	}
	return age < chaseLimit && hash == c.hash && t.done(hash) >= c.offset
}
