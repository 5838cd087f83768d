package retryd

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var (
	orders     = []string{"orders"}
	toOriginal = &Policy{Delays: Tiered().Delays, Destination: OriginalTopic}
)

func (r *rig) write(topic string, partition int32, values ...string) {
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value)})
	}
	r.produce(records...)
}

func (r *rig) produce(records ...*kgo.Record) {
	r.t.Helper()
	client, err := kgo.NewClient(r.seeds, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	check(r.t, err)
	defer client.Close()
	check(r.t, client.ProduceSync(patientContext(r.t), records...).FirstErr())
}

// committed returns -1 when the group has no commit.
func (r *rig) committed(partition int32) int64 {
	if group := r.cluster.GroupInfo("billing"); group != nil {
		if commit, ok := group.Commits["orders"][partition]; ok {
			return commit.Offset
		}
	}
	return -1
}

func (r *rig) awaitCommit(partition int32, offset int64) {
	r.t.Helper()
	waitFor(r.t, "the commit", func() bool { return r.committed(partition) == offset })
}

// run starts a member of the group, and returns the function that stops it.
func (r *rig) run(handler Handler, opts ...kgo.Opt) func() {
	ctx, cancel := context.WithCancel(context.Background())
	result := make(chan error)
	opts = append(opts, r.seeds, kgo.HeartbeatInterval(100*time.Millisecond))
	go func() { result <- r.Run(ctx, orders, handler, opts...) }()
	stop := sync.OnceFunc(func() {
		cancel()
		check(r.t, <-result)
	})
	r.t.Cleanup(stop)
	return stop
}

// values is a handler that fails on "bad" and keeps every value that it sees.
type values struct{ list[string] }

func (v *values) handle(_ context.Context, d *Delivery) error {
	v.add(string(d.Record.Value))
	if string(d.Record.Value) == "bad" {
		return errBoom
	}
	return nil
}

func (v *values) has(value string) bool { return slices.Contains(v.all(), value) }

func (v *values) await(t *testing.T, value string) {
	t.Helper()
	waitFor(t, "the value "+value, func() bool { return v.has(value) })
}

func TestAHeldPartitionWaitsWhileTheOthersFlow(t *testing.T) {
	r := newRig(t, nil)
	fault := r.refuse(kerr.TopicAuthorizationFailed)
	r.write("orders", 0, "before", "bad", "after")
	var seen values
	r.run(seen.handle)
	held := r.awaitEvents(Held, 2)[0]
	equal(t, errors.Is(held.Err, kerr.TopicAuthorizationFailed), true)
	equal(t, topicPartition{held.Topic, held.Partition}, topicPartition{"orders", 0})

	r.write("orders", 0, "while held")
	r.write("orders", 1, "elsewhere")
	r.awaitCommit(1, 1)
	equal(t, r.committed(0), 1)
	equal(t, seen.has("while held"), false)

	fault.Remove()
	r.awaitCommit(0, 4)
	equal(t, slices.Sorted(slices.Values(seen.all())), []string{"after", "bad", "before", "elsewhere", "while held"})
	equal(t, r.written(firstTier), 1)
}

func TestALaterAcknowledgementDoesNotCommitPastAnEarlierFailure(t *testing.T) {
	r := newRig(t, nil)
	r.refuse(kerr.NotEnoughReplicas)
	r.write("orders", 0, "retried", "dead")
	stop := r.run(func(_ context.Context, d *Delivery) error {
		if d.Offset == 1 {
			return NeverRetry(errBoom)
		}
		return errBoom
	})
	r.awaitEvents(Dead, 1)
	stop()
	equal(t, r.committed(0), 0)
	equal(t, strings.Contains(r.logs.text(), "will be read again"), true)
}

func TestShutdownWaitsForAcknowledgementsAndCommits(t *testing.T) {
	r := newRig(t, nil)
	fault := r.refuse(kerr.TopicAuthorizationFailed)
	r.write("orders", 0, "bad")
	stop := r.run(func(ctx context.Context, _ *Delivery) error {
		context.AfterFunc(ctx, fault.Remove)
		return errBoom
	}, kgo.AutoCommitInterval(time.Hour))
	r.awaitEvents(Held, 1)
	stop()
	equal(t, r.committed(0), 1)
	equal(t, r.written(firstTier), 1)
}

func TestAFailureCausedByShutdownCostsNoAttempt(t *testing.T) {
	r := newRig(t, nil)
	r.write("orders", 0, "quick", "slow", "unread")
	var seen values
	stop := r.run(func(ctx context.Context, d *Delivery) error {
		seen.add(string(d.Record.Value))
		if d.Offset == 1 {
			<-ctx.Done()
		}
		return ctx.Err()
	})
	seen.await(t, "slow")
	stop()
	equal(t, r.committed(0), 1)
	equal(t, r.written(firstTier), 0)
	equal(t, seen.has("unread"), false)
}

func TestTheNextOwnerRereadsAnUnacknowledgedFailure(t *testing.T) {
	t.Parallel()
	for name, balancer := range map[string]kgo.GroupBalancer{
		"cooperative": kgo.CooperativeStickyBalancer(),
		"eager":       kgo.RangeBalancer(),
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, toOriginal) // So that each member gets one of two partitions.
			fault := r.refuse(kerr.TopicAuthorizationFailed)
			r.write("orders", 0, "good", "bad")
			r.write("orders", 1, "good", "bad")
			var first, second values
			r.run(first.handle, kgo.Balancers(balancer))
			waitFor(t, "both failures", func() bool { return len(first.all()) == 4 })

			stopSecond := r.run(second.handle, kgo.Balancers(balancer))
			second.await(t, "bad")
			equal(t, second.all(), []string{"bad"})
			equal(t, []int64{r.committed(0), r.committed(1)}, []int64{1, 1})

			// The partition that was given up while paused is read again when it returns.
			fault.Remove()
			stopSecond()
			r.write("orders", 0, "new")
			r.write("orders", 1, "new")
			r.awaitCommit(0, 3)
			r.awaitCommit(1, 3)
		})
	}
}

func TestAGroupHasACommitBeforeItsFirstRecordIsHandled(t *testing.T) {
	r := newRig(t, nil)
	r.write("orders", 0, "old", "first")
	var commits list[int64]
	r.run(func(context.Context, *Delivery) error {
		commits.add(r.committed(0))
		return nil
	}, kgo.ConsumeStartOffset(kgo.NewOffset().AtEnd().Relative(-1)))
	r.awaitEvents(Handled, 1)
	equal(t, commits.all(), []int64{1})
}

func TestAPanicIsAFailure(t *testing.T) {
	r := newRig(t, nil)
	r.write("orders", 0, "the handler panics", "its error panics")
	r.run(func(_ context.Context, d *Delivery) error {
		if d.Offset == 0 {
			panic("card number")
		}
		return (*fs.PathError)(nil)
	})
	r.awaitCommit(0, 2)
	equal(t, r.written(firstTier), 2)
	equal(t, strings.Contains(r.logs.text(), "TestAPanicIsAFailure"), true)
	equal(t, strings.Contains(r.logs.text(), "card"), false)
}

func TestTheOwnTopicIsReadFromItsStartWhenRetentionOvertookTheCommit(t *testing.T) {
	const own = "orders.billing.retry"
	r := newRig(t, Exponential())
	check(t, r.cluster.CreateTopic(own, 1, nil))
	latest := kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd())
	r.write("orders", 0, "old")
	r.write(own, 0, "first")
	var seen values
	stop := r.run(seen.handle, latest)
	seen.await(t, "first")
	stop()

	r.write(own, 0, "expired", "kept")
	check(t, r.cluster.DeleteRecords(own, 0, 2))
	r.run(seen.handle, latest)
	seen.await(t, "kept")
	equal(t, seen.all(), []string{"first", "kept"})
}

func TestStartUpGoesOnWithOneWarningWhenDescribingIsForbidden(t *testing.T) {
	r := newRig(t, toOriginal)
	r.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.DescribeConfigs}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	for range 2 {
		client, err := r.NewConsumer(patientContext(t), orders, r.seeds)
		check(t, err)
		client.Close()
	}
	equal(t, strings.Count(r.logs.text(), "not permitted"), 1)

	_, err := newRetrier(t, Config{Group: "billing"}).NewConsumer(patientContext(t), orders, r.seeds)
	errorSays(t, err, "DescribeConfigs")
}

func TestStartUpErrorsNameTheirCause(t *testing.T) {
	r := newRig(t, Exponential())
	check(t, r.cluster.CreateTopic("users", 1, nil))
	check(t, r.cluster.CreateTopic("users.billing.retry", 1, map[string]string{"cleanup.policy": "compact"}))
	r.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.CreateTopics}, Err: kerr.PolicyViolation, Count: -1})
	r.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.IncrementalAlterConfigs}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	var seen values
	run := func(topics []string, opts ...kgo.Opt) error {
		return r.Run(patientContext(t), topics, seen.handle, append(opts, r.seeds)...)
	}
	errorSays(t, run(nil), "at least one topic")
	errorSays(t, run([]string{"missing"}), "topic missing: UNKNOWN_TOPIC")
	errorSays(t, run([]string{strings.Repeat("t", 240)}), `.billing.retry" is not a topic name`)
	errorSays(t, run([]string{"users"}), "--topic users.billing.retry --add-config cleanup.policy=delete,retention.ms=1209600000")
	errorSays(t, run(orders), "own topic orders.billing.retry: create it: POLICY_VIOLATION")
	errorSays(t, run(orders, kgo.ConsumerGroup("other")), `kgo.ConsumerGroup is "other"`)
	errorSays(t, run(orders, kgo.ConsumeRegex()), "ConsumeRegex")
	errorSays(t, run(orders, kgo.GreedyAutoCommit()), "greedy")
	errorSays(t, r.Run(t.Context(), orders, nil, r.seeds), "handler is nil")
}
