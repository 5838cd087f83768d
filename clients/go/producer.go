package retryd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	batchMaxBytes  = 512 << 10 // Half of a broker's default limit.
	recordMaxBytes = 1 << 30   // The most that franz-go allows: the broker decides what is too large.

	// How long a broker may be away before a partition is held, with the reason.
	deliveryTimeout = 10 * time.Second

	// How long closing waits for the last receipts.
	closeTimeout = time.Second
)

// A producer sends wrappers and receipts.
type producer struct {
	opts             []kgo.Opt
	usual, strongest *ladder  // For the batching client, and for the single one.
	turns            sync.Map // Topic to a channel with room for one: the single client has one record in flight for each.

	mu      sync.Mutex // For replacing and closing the clients.
	closed  bool
	clients atomic.Pointer[clients]
}

// There are two clients because franz-go has a single limit for a batch and for a record, and fails
// all that waits for a partition when the broker refuses one batch.
type clients struct {
	batching *kgo.Client
	single   *kgo.Client
}

// newProducer takes only the options that say how to connect and compress, since the guarantee rests on the others.
func newProducer(opts []kgo.Opt) (*producer, error) {
	opts = slices.DeleteFunc(slices.Clone(opts), func(opt kgo.Opt) bool {
		switch opt.(type) {
		case kgo.ConsumerOpt, kgo.GroupOpt:
			return true
		}
		return false
	})
	usual, err := usualLadder(opts)
	if err != nil {
		return nil, err
	}
	strongest, err := strongestLadder()
	if err != nil {
		return nil, err
	}
	opts = slices.DeleteFunc(opts, func(opt kgo.Opt) bool {
		_, isForProducers := opt.(kgo.ProducerOpt)
		return isForProducers
	})
	// franz-go's defaults are acks=all and idempotence.
	opts = slices.Concat([]kgo.Opt{kgo.MetadataMinAge(250 * time.Millisecond)}, opts, []kgo.Opt{
		kgo.RecordPartitioner(Partitioner()),
		kgo.MaxBufferedRecords(4 * maxPendingWrappers), // Receipts must not crowd wrappers out.
		kgo.BrokerMaxWriteBytes(recordMaxBytes),
		kgo.RecordDeliveryTimeout(deliveryTimeout),
		kgo.AllowIdempotentProduceCancellation(), // Else a record in flight never times out.
		kgo.RecordRetries(3),                     // Fails with the broker's reason, which a timeout would hide.
		kgo.UnknownTopicRetries(1),
	})

	p := &producer{opts: opts, usual: usual, strongest: strongest}
	first, err := p.newClients()
	if err != nil {
		return nil, err
	}
	p.clients.Store(first)
	return p, nil
}

func (p *producer) newClients() (*clients, error) {
	opts := slices.Clip(p.opts)
	batching, err := kgo.NewClient(append(opts,
		kgo.WithCompressor(p.usual), kgo.ProducerBatchMaxBytes(batchMaxBytes), kgo.ProducerLinger(5*time.Millisecond))...)
	if err != nil {
		return nil, fmt.Errorf("retryd: create the producer: %w", err)
	}
	if batching.OptValue(kgo.AllowAutoTopicCreation) == true {
		batching.Close()
		return nil, errors.New("retryd: leave out kgo.AllowAutoTopicCreation: " +
			"wrappers would go to topics that the service may not read")
	}
	single, err := kgo.NewClient(append(opts,
		kgo.WithCompressor(p.strongest), kgo.ProducerBatchMaxBytes(recordMaxBytes), kgo.ProducerLinger(0))...)
	if err != nil {
		batching.Close()
		return nil, fmt.Errorf("retryd: create the producer: %w", err)
	}
	return &clients{batching: batching, single: single}, nil
}

func (c *clients) close() {
	c.batching.Close()
	c.single.Close()
}

// replace is for a topic that was deleted and created again, which a franz-go client never takes
// up. Purging the topic instead would reuse sequence numbers if it turns out to be the same one.
// What the old clients still hold fails, and is repeated.
func (p *producer) replace(old *clients) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || p.clients.Load() != old {
		return
	}
	if fresh, err := p.newClients(); err == nil {
		p.clients.Store(fresh)
		old.close()
	}
}

func (p *producer) noteOutcome(used *clients, err error) error {
	if errors.Is(err, kerr.UnknownTopicID) && p.clients.Load() == used {
		go p.replace(used) // Closing a client waits for its promises, and this may be one.
	}
	return err
}

// send queues a copy of the record and returns. The channel gets the outcome.
func (p *producer) send(record kgo.Record) <-chan error {
	outcome := make(chan error, 1)
	// Cancelling one record's context would fail its neighbours too.
	used, judge := p.clients.Load(), p.usual.attempt()
	used.batching.TryProduce(context.Background(), &record, func(_ *kgo.Record, err error) {
		outcome <- p.noteOutcome(used, judge(err))
	})
	return outcome
}

// sendAlone sends a copy of the record in a batch of its own, with the strongest compression, and
// waits for the outcome.
func (p *producer) sendAlone(ctx context.Context, record kgo.Record) error {
	stored, _ := p.turns.LoadOrStore(record.Topic, make(chan struct{}, 1))
	turn := stored.(chan struct{})
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-time.After(deliveryTimeout):
		return kgo.ErrRecordTimeout
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	used, judge := p.clients.Load(), p.strongest.attempt()
	return p.noteOutcome(used, judge(used.single.ProduceSync(context.Background(), &record).FirstErr()))
}

func (p *producer) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_ = p.clients.Load().batching.Flush(ctx) // The service's timer covers a lost receipt.
	p.clients.Load().close()
}

func isTooLarge(err error) bool {
	return errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge)
}
