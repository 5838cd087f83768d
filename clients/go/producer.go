package retryd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	batchMaxBytes  = 512 << 10 // Half of a broker's default limit.
	recordMaxBytes = 1 << 30   // The most that franz-go allows: the broker decides what is too large.

	// How long a broker may be away before a partition is held, with the reason.
	deliveryTimeout = 10 * time.Second
)

// A producer sends wrappers. It has two clients because franz-go has a single limit for a batch and
// for a record, and fails all that waits for a partition when the broker refuses one batch.
type producer struct {
	batching *kgo.Client
	single   *kgo.Client
	turns    sync.Map // Topic to *sync.Mutex: the single client has one record in flight for each.
}

// newProducer takes only the options that say how to connect, since the guarantee rests on the others.
func newProducer(opts []kgo.Opt) (*producer, error) {
	opts = slices.DeleteFunc(slices.Clone(opts), func(opt kgo.Opt) bool {
		switch opt.(type) {
		case kgo.ProducerOpt, kgo.ConsumerOpt, kgo.GroupOpt:
			return true
		}
		return false
	})
	// franz-go's defaults are acks=all and idempotence.
	opts = slices.Concat([]kgo.Opt{kgo.MetadataMinAge(250 * time.Millisecond)}, opts, []kgo.Opt{
		kgo.RecordPartitioner(kgo.StickyKeyPartitioner(nil)), // Java's murmur2.
		kgo.ProducerBatchCompression(kgo.Lz4Compression()),
		kgo.BrokerMaxWriteBytes(recordMaxBytes),
		kgo.RecordDeliveryTimeout(deliveryTimeout),
		kgo.AllowIdempotentProduceCancellation(), // Else a record in flight never times out.
		kgo.RecordRetries(3),                     // Fails with the broker's reason, which a timeout would hide.
		kgo.UnknownTopicRetries(1),
	})

	batching, err := kgo.NewClient(append(opts,
		kgo.ProducerBatchMaxBytes(batchMaxBytes), kgo.ProducerLinger(5*time.Millisecond))...)
	if err != nil {
		return nil, fmt.Errorf("retryd: create the producer: %w", err)
	}
	if batching.OptValue(kgo.AllowAutoTopicCreation) == true {
		batching.Close()
		return nil, errors.New("retryd: leave out kgo.AllowAutoTopicCreation: " +
			"wrappers would go to topics that the service may not read")
	}
	single, err := kgo.NewClient(append(opts,
		kgo.ProducerBatchMaxBytes(recordMaxBytes), kgo.ProducerLinger(0))...)
	if err != nil {
		batching.Close()
		return nil, fmt.Errorf("retryd: create the producer: %w", err)
	}
	return &producer{batching: batching, single: single}, nil
}

// send queues a copy of the record and returns. The channel gets the outcome.
func (p *producer) send(record kgo.Record) <-chan error {
	outcome := make(chan error, 1)
	// Cancelling one record's context would fail its neighbours too.
	p.batching.TryProduce(context.Background(), &record, func(_ *kgo.Record, err error) { outcome <- err })
	return outcome
}

// sendAlone sends a copy of the record in a batch of its own, and waits for the outcome.
func (p *producer) sendAlone(ctx context.Context, record kgo.Record) error {
	stored, _ := p.turns.LoadOrStore(record.Topic, new(sync.Mutex))
	turn := stored.(*sync.Mutex)
	turn.Lock()
	defer turn.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	return p.single.ProduceSync(context.Background(), &record).FirstErr()
}

func (p *producer) close() {
	p.batching.Close()
	p.single.Close()
}

func isTooLarge(err error) bool {
	return errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge)
}
