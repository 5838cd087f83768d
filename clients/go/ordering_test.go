package retryd

import (
	"context"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func newOrderedRig(t *testing.T) *rig {
	r := newRig(t, nil)
	r.isOrdered = true
	return r
}

// writeKeyed writes to partition 0 of orders, from a key, a value, a key and so on.
func (r *rig) writeKeyed(texts ...string) {
	var records []*kgo.Record
	for i := 0; i < len(texts); i += 2 {
		records = append(records, &kgo.Record{Topic: "orders", Key: []byte(texts[i]), Value: []byte(texts[i+1])})
	}
	r.produce(records...)
}

// limitMetadata refuses a commit with more metadata than this.
func (r *rig) limitMetadata(bytes int) {
	r.cluster.Fault(kfake.Fault{
		Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: kerr.OffsetMetadataTooLarge, Count: -1,
		When: func(request kmsg.Request) bool {
			for _, topic := range request.(*kmsg.OffsetCommitRequest).Topics {
				for _, partition := range topic.Partitions {
					if len(*partition.Metadata) > bytes {
						return true
					}
				}
			}
			return false
		},
	})
}

func TestATableIsCommittedOnlyOnceItsWrappersAreAcknowledged(t *testing.T) {
	r := newOrderedRig(t)
	fault := r.refuse(kerr.TopicAuthorizationFailed)
	r.writeKeyed("ann", "bad", "bob", "good")
	var seen values
	stop := r.run(seen.handle)
	r.awaitEvents(Held, 1)
	r.write("orders", 1, "elsewhere")
	r.awaitCommit(1, 1)
	equal(t, r.committed(0), 0)

	fault.Remove()
	r.awaitCommit(0, 2)
	stop()
	r.writeKeyed("ann", "behind", "bob", "free")
	r.run(seen.handle)
	r.awaitEvents(Followed, 1)
	seen.await(t, "free")
	equal(t, seen.has("behind"), false)
}

func TestNoRecordIsHandledBeforeItsEpochIsCommitted(t *testing.T) {
	r := newOrderedRig(t)
	fault := r.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: kerr.GroupAuthorizationFailed, Count: -1})
	r.writeKeyed("ann", "first")
	var seen values
	r.run(seen.handle)
	waitFor(t, "refused commits", func() bool { return fault.Hits() >= 2 })
	equal(t, seen.has("first"), false)
	fault.Remove()
	seen.await(t, "first")
}

func TestLessRoomMakesASmallerTable(t *testing.T) {
	r := newOrderedRig(t)
	r.limitMetadata(200)
	r.writeKeyed("a", "bad", "b", "bad", "c", "bad", "d", "bad", "a", "behind", "e", "waits")
	var seen values
	r.run(seen.handle)
	r.awaitEvents(Blocked, 1)
	r.awaitCommit(0, 5)
	equal(t, seen.all(), []string{"bad", "bad", "bad", "bad"})
}

func TestASetUpThatCannotKeepOrderNamesItsCause(t *testing.T) {
	r := newOrderedRig(t)
	run := func(topic string, opts ...kgo.Opt) error {
		return r.Run(patientContext(t), []string{topic}, func(context.Context, *Delivery) error { return nil }, append(opts, r.seeds)...)
	}
	errorSays(t, run("orders", kgo.Balancers(kgo.RangeBalancer(), kgo.RoundRobinBalancer())), "roundrobin")
	errorSays(t, run("orders", kgo.ServerSideBalancer()), "ServerSideBalancer")
	errorSays(t, run("orders", kgo.BalanceRacks()), "BalanceRacks")
	errorSays(t, run("orders.billing.retry"), "name only its source")
	_, err := r.NewConsumer(patientContext(t), orders, r.seeds)
	errorSays(t, err, "needs Run")
	_, err = New(Config{Group: "billing", Ordered: true, Policy: toOriginal})
	errorSays(t, err, "own topic")

	check(t, r.cluster.CreateTopic("users", 1, nil))
	check(t, r.cluster.CreateTopic("users.billing.retry", 3, nil))
	errorSays(t, run("users"), "it has 3 partitions and users has 1")

	r.limitMetadata(100)
	r.writeKeyed("ann", "first")
	errorSays(t, run("orders"), "offset.metadata.max.bytes")
}
