package retryd

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"retryd.io/client/internal/retrypb"
)

const (
	maxPendingWrappers = 10_000
	maxPendingBytes    = 32 << 20

	firstRepeatDelay   = 100 * time.Millisecond
	longestRepeatDelay = 5 * time.Second
	heldReportInterval = time.Second
)

var errClosed = errors.New("retryd: the publisher is closed")

// A Publisher sends the wrappers of failed deliveries, many at a time, and repeats each until the
// broker acknowledges it. It is for a loop of your own: Publish each failure, tell it of
// each success, Flush, then commit.
// It is safe for concurrent use.
type Publisher struct {
	retrier  *Retrier
	producer *producer
	open     context.Context // Ends on Close.
	abandon  context.CancelFunc
	senders  sync.WaitGroup

	mu           watched
	pending      int
	pendingBytes int
	lastErr      error // Why a pending wrapper last failed, if one did.
	lastReport   map[topicPartition]time.Time
}

// An outgoing is a wrapper on its way to the broker.
type outgoing struct {
	record *kgo.Record
	from   topicPartition
	log    *slog.Logger
	kind   EventKind
	dead   string // The reason, for a dead letter.
}

// progress is told what becomes of one wrapper.
type progress interface {
	held() // On each failure to publish.
	acknowledged()
}

type untracked struct{}

func (untracked) held()         {}
func (untracked) acknowledged() {}

// NewPublisher returns a Publisher for the caller to close. It uses the options that say how to
// connect (brokers, TLS, SASL, hooks) and compress, and ignores other producer, consumer and group options.
func (r *Retrier) NewPublisher(opts ...kgo.Opt) (*Publisher, error) {
	producer, err := newProducer(opts)
	if err != nil {
		return nil, err
	}
	p := &Publisher{retrier: r, producer: producer, lastReport: map[topicPartition]time.Time{}}
	p.open, p.abandon = context.WithCancel(context.Background())
	return p, nil
}

// Publish queues the wrapper of a delivery that failed with cause. It waits only while 10,000
// wrappers or 32 MiB are unacknowledged, and ctx bounds only that wait. After an error nothing was
// queued, so do not commit past the record.
func (p *Publisher) Publish(ctx context.Context, d *Delivery, cause error) error {
	if err := p.awaitRoom(ctx); err != nil {
		return err
	}
	out := p.retrier.settle(nil, d, callHandler, new(p.retrier.failureOf(cause)), time.Now())
	p.answer(out.receipt)
	return p.start(p.open, d.readFrom, out.wrapper, untracked{})
}

// Succeeded tells the service that a delivery succeeded, if it asked, and does not wait. Without that,
// the records that wait for a dependency return only one at a time.
func (p *Publisher) Succeeded(d *Delivery) {
	p.answer(p.retrier.Receipt(d, nil))
}

// answer takes nil for no receipt.
func (p *Publisher) answer(receipt *kgo.Record) {
	if receipt != nil {
		p.producer.send(*receipt)
	}
}

// Flush returns nil once the broker has acknowledged every wrapper: their records may then be
// committed. If ctx ends first, the error says what holds them up, and they stay queued.
func (p *Publisher) Flush(ctx context.Context) error {
	return p.await(ctx, func() bool { return p.pending == 0 })
}

// Close gives up the wrappers that are still unacknowledged, and closes the connections.
func (p *Publisher) Close() {
	p.mu.Lock()
	p.abandon()
	p.mu.notify()
	p.mu.Unlock()
	p.producer.close()
	p.senders.Wait()
}

func (p *Publisher) awaitRoom(ctx context.Context) error {
	return p.await(ctx, func() bool {
		return p.pending < maxPendingWrappers && p.pendingBytes < maxPendingBytes
	})
}

func (p *Publisher) await(ctx context.Context, condition func() bool) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	err := p.mu.await(ctx, func() bool { return p.open.Err() != nil || condition() })
	switch {
	case p.open.Err() != nil:
		return errClosed
	case err != nil:
		return fmt.Errorf("retryd: %d wrappers are unacknowledged: %w", p.pending, errors.Join(err, p.lastErr))
	}
	return nil
}

// start queues a wrapper whatever the limits. It is given up when ctx, p.open or a child of it, ends.
func (p *Publisher) start(ctx context.Context, from topicPartition, wrapper *retrypb.RetryWrapper, progress progress) error {
	record, err := p.retrier.encode(wrapper)
	if err != nil {
		return err
	}
	out := outgoing{record, from, p.loggerFor(wrapper, record), kindOf(wrapper), deadReason(wrapper)}

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open.Err() != nil {
		return errClosed
	}
	p.pending++
	p.pendingBytes += len(record.Value)
	outcome := p.producer.send(*record) // Here and not in the goroutine, to keep the order.
	p.senders.Go(func() {
		defer p.release(out)
		if p.insist(ctx, out, <-outcome, progress) {
			p.reportPublished(out)
			progress.acknowledged()
		}
	})
	return nil
}

// insist repeats a wrapper whose first sending ended in err. It returns false if ctx ended first.
func (p *Publisher) insist(ctx context.Context, out outgoing, err error, progress progress) bool {
	alone := false
	for delay := firstRepeatDelay; err != nil; {
		if ctx.Err() != nil {
			return false
		}
		if isTooLarge(err) && !alone {
			alone = true // The batch was refused, which is not yet this wrapper's fault.
		} else if !errors.Is(err, errNextCodec) {
			progress.held()
			p.reportHeld(out, err)
			if !sleep(ctx, delay) {
				return false
			}
			delay = min(2*delay, longestRepeatDelay)
		}
		if alone {
			// Going alone is slow, so one that merely timed out there joins a batch again.
			err = p.producer.sendAlone(ctx, *out.record)
			alone = isTooLarge(err) || errors.Is(err, errNextCodec)
		} else {
			err = <-p.producer.send(*out.record)
		}
	}
	return true
}

func (p *Publisher) release(out outgoing) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pending--
	p.pendingBytes -= len(out.record.Value)
	if p.pending == 0 {
		p.lastErr = nil
	}
	p.mu.notify()
}

// loggerFor leaves out the error's message, which may quote the payload.
func (p *Publisher) loggerFor(w *retrypb.RetryWrapper, record *kgo.Record) *slog.Logger {
	attrs := append(logIDs(w.Id, w.RequestId),
		"attempt", w.Attempt, "error_type", lastFailure(w).GetType(), "to", record.Topic)
	if deadReason(w) == "" {
		attrs = append(attrs, "delay_ms", w.DelayMs)
	}
	if kindOf(w) == WasUnavailable {
		attrs = append(attrs, "dependency", w.Outage.Dependency)
	}
	return p.retrier.log.With(attrs...)
}

func kindOf(w *retrypb.RetryWrapper) EventKind {
	switch {
	case deadReason(w) != "":
		return Dead
	case w.Order != nil && w.Order.After != nil:
		return Followed
	case w.Outage.GetFailures() > 0:
		return WasUnavailable
	}
	return Retried
}

func (p *Publisher) reportPublished(out outgoing) {
	switch out.kind {
	case Dead:
		out.log.Warn("retryd: the record is a dead letter", "reason", out.dead)
	case Followed:
		out.log.Debug("retryd: the record waits behind another of its key")
	case WasUnavailable:
		out.log.Info("retryd: the record waits for a dependency")
	default:
		out.log.Info("retryd: the record will be retried")
	}
	p.retrier.emit(out.from.event(out.kind, nil))
}

func (p *Publisher) reportHeld(out outgoing, err error) {
	err = fmt.Errorf("publish to %s: %w", out.record.Topic, err)
	p.mu.Lock()
	p.lastErr = err
	due := time.Since(p.lastReport[out.from]) >= heldReportInterval
	if due {
		p.lastReport[out.from] = time.Now()
	}
	p.mu.Unlock()
	if due {
		out.log.Error("retryd: holding the partition until the wrapper is published",
			"topic", out.from.topic, "partition", out.from.partition, "reason", err)
		p.retrier.emit(out.from.event(Held, err))
	}
}
