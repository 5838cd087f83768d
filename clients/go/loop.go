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
// and kgo.GreedyAutoCommit. Under [Config.Ordered] it takes no assignor but kgo.RangeBalancer.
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
		l := &loop{Retrier: r, handler: handler, publisher: publisher, partitions: map[topicPartition]*partition{}, pace: newPace()}
		if r.isOrdered {
			l.ordering = &ordering{loop: l, sources: slices.Compact(slices.Sorted(slices.Values(topics))), roomBytes: largestRoomBytes}
		}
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
	ordering  *ordering // Nil without order.

	pace             pace
	reportedDisorder time.Time
	oldServiceError  sync.Once

	// turn is held for one record at a time, so a rebalance waits for one call of the handler and
	// not for all that was polled.
	turn       sync.Mutex
	partitions map[topicPartition]*partition
}

func (l *loop) run(ctx context.Context, topics []string, opts []kgo.Opt) (err error) {
	var assigned assignmentHook
	var chores []func(context.Context) error
	if o := l.ordering; o != nil {
		assigned, chores = o.assigned, append(chores, o.keepCommitting, o.keepMending)
	}
	if l.client, err = l.newConsumer(ctx, topics, l.consumerOpts(opts), assigned); err != nil {
		return err
	}
	defer l.close()

	ctx, end := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	for _, chore := range chores {
		running.Go(func() { end(chore(ctx)) })
	}
	for ctx.Err() == nil {
		if err := l.step(ctx); err != nil {
			end(err)
		}
	}
	end(nil)
	running.Wait()
	return context.Cause(ctx)
}

func (l *loop) consumerOpts(opts []kgo.Opt) []kgo.Opt {
	if l.ordering != nil {
		opts = l.ordering.consumerOpts(opts)
	} else {
		defaults := []kgo.Opt{
			kgo.AutoCommitInterval(commitInterval),
			kgo.FetchMaxWait(fetchMaxWait),
			kgo.AutoCommitCallback(l.autoCommitted),
		}
		opts = slices.Concat(defaults, opts, []kgo.Opt{kgo.AutoCommitMarks()})
	}
	return append(opts, kgo.BlockRebalanceOnPoll(), kgo.OnPartitionsRevoked(l.revoked), kgo.OnPartitionsLost(l.lost))
}

// step handles all the records that it can, then polls for more.
func (l *loop) step(ctx context.Context) error {
	l.turn.Lock()
	partitions := slices.Collect(maps.Values(l.partitions))
	l.turn.Unlock()
	// An own topic, whose name is longer, comes before its source, which may wait for the keys that it frees.
	slices.SortFunc(partitions, func(a, b *partition) int { return cmp.Compare(len(b.topic), len(a.topic)) })
	timeout := pollTimeout
	for _, p := range partitions {
		for wait := time.Duration(0); wait == 0; {
			err := l.publisher.awaitRoom(ctx)
			if err == nil {
				wait, err = l.handleNext(ctx, p)
			}
			if err != nil {
				return err
			}
			timeout = min(timeout, cmp.Or(wait, timeout))
		}
	}
	return l.poll(ctx, timeout)
}

func (l *loop) poll(ctx context.Context, timeout time.Duration) error {
	pollCtx, cancel := context.WithTimeout(ctx, timeout)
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
	fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
		if len(fetched.Records) > 0 {
			p := l.partitionOf(fetched.Records[0])
			p.unread, p.logStart = append(p.unread, fetched.Records...), fetched.LogStartOffset
		}
	})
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
		p = l.newPartition(l.client, key)
		p.moveTo(offsetOf(record))
		l.partitions[key] = p
	}
	return p
}

func (l *loop) newPartition(client *kgo.Client, key topicPartition) *partition {
	p := &partition{topicPartition: key, client: client}
	p.owned, p.giveUp = context.WithCancel(l.publisher.open)
	return p
}

func (l *loop) revoked(_ context.Context, client *kgo.Client, topics map[string][]int32) {
	if l.ordering != nil {
		l.ordering.giveUp(client, true)
		return
	}
	l.release(topics, acknowledgeTimeout)
	l.commit(client)
}

func (l *loop) lost(_ context.Context, client *kgo.Client, topics map[string][]int32) {
	if l.ordering != nil {
		l.ordering.giveUp(client, false)
		return
	}
	l.release(topics, 0)
}

func (l *loop) owned() map[string][]int32 {
	l.turn.Lock()
	defer l.turn.Unlock()
	all := map[string][]int32{}
	for key := range l.partitions {
		all[key.topic] = append(all[key.topic], key.partition)
	}
	return all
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
	if err = commitError(response, err); !errors.Is(err, context.Canceled) { // A later commit took its place.
		l.reportCommit(err)
	}
}

func commitError(response *kmsg.OffsetCommitResponse, err error) error {
	if err == nil {
		for _, topic := range response.Topics {
			for _, partition := range topic.Partitions {
				err = cmp.Or(err, kerr.ErrorForCode(partition.ErrorCode))
			}
		}
	}
	return err
}

func (l *loop) reportCommit(err error) {
	if err != nil {
		l.log.Warn("retryd: cannot commit, so some records may be handled again", "reason", err)
	}
}

// close commits before it leaves the group, which in the middle of a rebalance revokes nothing.
func (l *loop) close() {
	l.revoked(context.Background(), l.client, l.owned())

	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	if err := l.client.LeaveGroupContext(ctx); err != nil {
		l.log.Warn("retryd: cannot leave the group, which will wait for the session to time out", "reason", err)
	}
	l.client.Close()
}
