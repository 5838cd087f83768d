package retryd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	maxPollRecords = 500
	pollTimeout    = 250 * time.Millisecond // How soon an idle loop sees that a hold has ended.
	commitInterval = time.Second
	fetchMaxWait   = 500 * time.Millisecond // A resumed or new partition waits for the fetch under way.

	// The bounds on each step of giving partitions up.
	acknowledgeTimeout = 10 * time.Second
	commitTimeout      = 10 * time.Second
	leaveTimeout       = 5 * time.Second
)

// Run consumes the topics as a member of the group, and calls handler for one record at a time.
// A failed record goes to the service, and is committed once the broker has acknowledged that.
//
// When ctx ends, Run waits up to 10 seconds for acknowledgements, commits what is safe and returns
// nil. An error that the handler returns after that costs no attempt: the record is read again.
//
// The opts are those of [Retrier.NewConsumer] and [Retrier.NewPublisher]. Run does the committing,
// so it replaces kgo.OnPartitionsRevoked and kgo.OnPartitionsLost, and refuses kgo.DisableAutoCommit
// and kgo.GreedyAutoCommit.
func (r *Retrier) Run(ctx context.Context, topics []string, handler Handler, opts ...kgo.Opt) error {
	if handler == nil {
		return errors.New("retryd: the handler is nil")
	}
	publisher, err := r.NewPublisher(opts...)
	if err != nil {
		return err
	}
	defer publisher.Close()

	for {
		l := &loop{Retrier: r, handler: handler, publisher: publisher, partitions: map[topicPartition]*partition{}}
		err := l.run(ctx, topics, opts)
		if ctx.Err() != nil {
			return nil
		}
		if !errors.Is(err, errTopicReplaced) {
			return err
		}
	}
}

// A franz-go client never reads a topic that was deleted and created again, so Run takes a new one.
var errTopicReplaced = errors.New("retryd: a topic was deleted")

type loop struct {
	*Retrier
	handler   Handler
	publisher *Publisher
	client    *kgo.Client

	// turn is held for one record at a time, so a rebalance waits for one call of the handler and
	// not for all that was polled.
	turn       sync.Mutex
	partitions map[topicPartition]*partition
}

func (l *loop) run(ctx context.Context, topics []string, opts []kgo.Opt) (err error) {
	if l.client, err = l.NewConsumer(ctx, topics, l.consumerOpts(opts)...); err != nil {
		return err
	}
	defer l.close()
	for err == nil && ctx.Err() == nil {
		err = l.step(ctx)
	}
	return err
}

func (l *loop) consumerOpts(opts []kgo.Opt) []kgo.Opt {
	defaults := []kgo.Opt{
		kgo.AutoCommitInterval(commitInterval),
		kgo.FetchMaxWait(fetchMaxWait),
		kgo.AutoCommitCallback(l.autoCommitted),
	}
	return slices.Concat(defaults, opts, []kgo.Opt{
		kgo.AutoCommitMarks(),
		kgo.BlockRebalanceOnPoll(),
		kgo.OnPartitionsRevoked(l.revoked),
		kgo.OnPartitionsLost(l.lost),
	})
}

// step handles all the records that it can, then polls for more.
func (l *loop) step(ctx context.Context) error {
	l.turn.Lock()
	partitions := slices.Collect(maps.Values(l.partitions))
	l.turn.Unlock()
	for _, p := range partitions {
		for more := true; more; {
			err := l.publisher.awaitRoom(ctx)
			if err == nil {
				more, err = l.handleNext(ctx, p)
			}
			if err != nil {
				return err
			}
		}
	}
	return l.poll(ctx)
}

// handleNext returns false when the partition has no record to handle now.
func (l *loop) handleNext(ctx context.Context, p *partition) (bool, error) {
	l.turn.Lock()
	defer l.turn.Unlock()
	if err := ctx.Err(); err != nil || p.owned.Err() != nil {
		return false, err
	}
	// A partition left unpaused has no unread records, which bounds how many can pile up.
	p.setPaused(p.isHeld())
	if p.paused || len(p.unread) == 0 {
		return false, nil
	}
	record := p.unread[0]
	p.unread[0], p.unread = nil, p.unread[1:]
	at := offsetOf(record) // The handler may change the record.

	if d, ours := l.Read(record); ours {
		l.showOriginal(d)
		switch f := l.call(ctx, l.handler, d); {
		case f == nil:
			l.emit(p.event(Handled, nil))
		case ctx.Err() != nil:
			return false, ctx.Err()
		default:
			if err := l.publisher.start(p.owned, d, *f, p.fail(at)); err != nil {
				return false, err
			}
		}
	}
	at.Offset++
	p.moveTo(at)
	return true, nil
}

func (l *loop) poll(ctx context.Context) error {
	pollCtx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	fetches := l.client.PollRecords(pollCtx, maxPollRecords)
	// Until this, no partition is revoked: what was polled is queued first, and dropped with it.
	defer l.client.AllowRebalance()
	if fetches.IsClientClosed() {
		return fmt.Errorf("retryd: %w", kgo.ErrClientClosed)
	}
	var isReplaced bool
	fetches.EachError(func(topic string, partition int32, err error) {
		isReplaced = isReplaced || errors.Is(err, kerr.UnknownTopicID)
		if topic != "" || !errors.Is(err, pollCtx.Err()) {
			l.log.Warn("retryd: cannot read", "topic", topic, "partition", partition, "reason", err)
		}
	})

	l.turn.Lock()
	defer l.turn.Unlock()
	known := len(l.partitions)
	for record := range fetches.RecordsAll() {
		p := l.partitionOf(record)
		p.unread = append(p.unread, record)
	}
	// A group that starts at the latest offset has no commit yet. Without one, a crash would make it
	// skip these records, and their retries.
	if len(l.partitions) > known {
		l.commit(l.client)
	}
	if isReplaced {
		return errTopicReplaced
	}
	return nil
}

func (l *loop) partitionOf(record *kgo.Record) *partition {
	key := topicPartition{record.Topic, record.Partition}
	p := l.partitions[key]
	if p == nil {
		p = &partition{topicPartition: key, client: l.client}
		p.owned, p.giveUp = context.WithCancel(l.publisher.open)
		p.moveTo(offsetOf(record))
		l.partitions[key] = p
	}
	return p
}

func (l *loop) revoked(_ context.Context, client *kgo.Client, topics map[string][]int32) {
	l.release(topics, acknowledgeTimeout)
	l.commit(client)
}

func (l *loop) lost(_ context.Context, _ *kgo.Client, topics map[string][]int32) {
	l.release(topics, 0)
}

func (l *loop) release(topics map[string][]int32, patience time.Duration) {
	l.turn.Lock()
	defer l.turn.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for key, p := range l.partitions {
		if !slices.Contains(topics[key.topic], key.partition) {
			continue
		}
		delete(l.partitions, key)
		if !p.release(ctx) {
			l.log.Warn("retryd: giving up a partition with unacknowledged wrappers; their records will be read again",
				"topic", key.topic, "partition", key.partition)
		}
	}
}

func (l *loop) commit(client *kgo.Client) {
	ctx, cancel := context.WithTimeout(context.Background(), commitTimeout)
	defer cancel()
	l.reportCommit(client.CommitMarkedOffsets(ctx))
}

func (l *loop) autoCommitted(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, err error) {
	if err == nil {
		for _, topic := range response.Topics {
			for _, partition := range topic.Partitions {
				err = cmp.Or(err, kerr.ErrorForCode(partition.ErrorCode))
			}
		}
	}
	if !errors.Is(err, context.Canceled) { // A later commit took its place.
		l.reportCommit(err)
	}
}

func (l *loop) reportCommit(err error) {
	if err != nil {
		l.log.Warn("retryd: cannot commit, so some records may be handled again", "reason", err)
	}
}

// close commits before it leaves the group, which in the middle of a rebalance revokes nothing.
func (l *loop) close() {
	all := map[string][]int32{}
	l.turn.Lock()
	for key := range l.partitions {
		all[key.topic] = append(all[key.topic], key.partition)
	}
	l.turn.Unlock()
	l.revoked(context.Background(), l.client, all)

	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	if err := l.client.LeaveGroupContext(ctx); err != nil {
		l.log.Warn("retryd: cannot leave the group, which will wait for the session to time out", "reason", err)
	}
	l.client.Close()
}
