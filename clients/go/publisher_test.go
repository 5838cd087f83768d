package retryd

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (r *rig) publisher(opts ...kgo.Opt) *Publisher {
	p, err := r.NewPublisher(append(opts, r.seeds)...)
	check(r.t, err)
	r.t.Cleanup(p.Close)
	return p
}

func (r *rig) publish(ctx context.Context, p *Publisher, value string) error {
	d, _ := r.Read(&kgo.Record{
		Topic: "orders", Value: []byte(value),
		Headers: []kgo.RecordHeader{{Key: "x-request-id", Value: []byte("req-1")}},
	})
	return p.Publish(ctx, d, errBoom)
}

func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func TestABurstOfFailuresSharesRequests(t *testing.T) {
	r := newRig(t, nil)
	requests := r.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Observe: true, Count: -1})
	// The broker answers no write until the whole burst is queued.
	queued := make(chan struct{})
	r.cluster.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		r.cluster.DropControl()
		r.cluster.SleepControl(func() { <-queued })
		return nil, nil, false
	})
	p, ctx := r.publisher(), patientContext(t)
	for range 1000 {
		check(t, r.publish(ctx, p, "value"))
	}
	close(queued)
	check(t, p.Flush(ctx))
	equal(t, r.written(firstTier), 1000)
	if hits := requests.Hits(); hits > 10 {
		t.Errorf("1000 wrappers took %d requests", hits)
	}
}

func TestFlushSaysWhyAndSucceedsOnceTheBrokerRelents(t *testing.T) {
	t.Parallel()
	for _, refusal := range []*kerr.Error{kerr.TopicAuthorizationFailed, kerr.MessageTooLarge, kerr.NotEnoughReplicas} {
		t.Run(refusal.Message, func(t *testing.T) {
			r := newRig(t, nil)
			fault := r.refuse(refusal)
			p, ctx := r.publisher(), patientContext(t)
			check(t, r.publish(ctx, p, "card number"))
			errorSays(t, r.awaitEvents(Held, 1)[0].Err, refusal.Message)
			errorSays(t, p.Flush(ended()), refusal.Message)
			equal(t, len(r.eventsOf(Retried)), 0)

			fault.Remove()
			check(t, p.Flush(ctx))
			equal(t, r.written(firstTier), 1)
			equal(t, len(r.eventsOf(Retried)), 1)
			for _, line := range r.logs.all() {
				if !strings.Contains(line, "retryd_id=orders:0:0:-1:billing request_id=req-1") ||
					strings.Contains(line, "card") || strings.Contains(line, "boom") {
					t.Errorf("a log line lacks the ids or has the user's data: %s", line)
				}
			}
			equal(t, strings.Contains(r.logs.text(), refusal.Message), true)
		})
	}
}

// codecOf returns the compression of a produce request's first batch.
func codecOf(request kmsg.Request) kgo.CompressionCodecType {
	var batch kmsg.RecordBatch
	if err := batch.ReadFrom(request.(*kmsg.ProduceRequest).Topics[0].Partitions[0].Records); err != nil {
		return kgo.CodecError
	}
	return kgo.CompressionCodecType(batch.Attributes & 7)
}

func TestAWrapperHasTheChosenCodecOrOneThatTheBrokerTakes(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		opts       []kgo.Opt
		valueBytes int
		takes      kgo.CompressionCodecType
		refusals   int
	}{
		"default":      {nil, 1000, kgo.CodecLz4, 0},
		"chosen":       {[]kgo.Opt{kgo.ProducerBatchCompression(kgo.GzipCompression())}, 1000, kgo.CodecGzip, 0},
		"none chosen":  {[]kgo.Opt{kgo.ProducerBatchCompression(kgo.NoCompression())}, 1000, kgo.CodecNone, 0},
		"lz4 refused":  {nil, 1000, kgo.CodecNone, 1},
		"large":        {nil, 1 << 20, kgo.CodecZstd, 0},
		"zstd refused": {nil, 1 << 20, kgo.CodecGzip, 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, nil)
			refused := r.cluster.Fault(kfake.Fault{
				Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.UnsupportedForMessageFormat, Count: -1,
				When: func(request kmsg.Request) bool { return codecOf(request) != c.takes },
			})
			p, ctx := r.publisher(c.opts...), patientContext(t)
			for range 2 {
				check(t, r.publish(ctx, p, strings.Repeat("x", c.valueBytes)))
				check(t, p.Flush(ctx))
			}
			equal(t, r.written(firstTier), 2)
			equal(t, refused.Hits(), c.refusals)
			equal(t, len(r.eventsOf(Held)), 0)
		})
	}
}

func TestABrokerThatIsGoneIsReported(t *testing.T) {
	r := newRig(t, nil)
	p, ctx := r.publisher(), patientContext(t)
	check(t, r.publish(ctx, p, "first"))
	check(t, p.Flush(ctx))
	r.cluster.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		r.cluster.KeepControl()
		return nil, errBoom, true // Closes the connection.
	})
	check(t, r.publish(ctx, p, "second"))
	errorSays(t, r.awaitEvents(Held, 1)[0].Err, "publish to "+firstTier)
}

func TestPublishWaitsAtItsLimits(t *testing.T) {
	t.Parallel()
	for name, limit := range map[string]struct{ valueBytes, accepted int }{
		"count": {1, 10_000},
		"bytes": {4 << 20, 8},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, nil)
			r.refuse(kerr.NotEnoughReplicas)
			p, value := r.publisher(), strings.Repeat("x", limit.valueBytes)
			for range limit.accepted {
				check(t, r.publish(ended(), p, value))
			}
			equal(t, errors.Is(r.publish(ended(), p, value), context.Canceled), true)
		})
	}
}

func TestAbandonedWrappersAreNeverCalledFlushed(t *testing.T) {
	r := newRig(t, nil)
	r.refuse(kerr.TopicAuthorizationFailed)
	p, ctx := r.publisher(), patientContext(t)
	check(t, r.publish(ctx, p, "value"))
	p.Close()
	errorSays(t, p.Flush(ctx), "closed")
	errorSays(t, r.publish(ctx, p, "value"), "closed")
}

func TestOptionsCannotWeakenThePublisher(t *testing.T) {
	r := newRig(t, nil)
	safe := r.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Observe: true, When: func(request kmsg.Request) bool {
		return request.(*kmsg.ProduceRequest).Acks == -1
	}})
	p, ctx := r.publisher(kgo.RequiredAcks(kgo.NoAck()), kgo.DisableIdempotentWrite(), kgo.ManualFlushing()), patientContext(t)
	check(t, r.publish(ctx, p, "value"))
	check(t, p.Flush(ctx))
	equal(t, safe.Hits(), 1)

	_, err := r.NewPublisher(r.seeds, kgo.AllowAutoTopicCreation())
	errorSays(t, err, "AllowAutoTopicCreation")
}
