package retryd

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"retryd.io/client/internal/retrypb"
)

func TestTheOutermostMatchNamesTheDependency(t *testing.T) {
	config := Config{
		Unavailable: []ErrorClass{ErrorValue("disk", fs.ErrPermission), ErrorType[*net.OpError]("network")},
		Classify: func(err error) error {
			if is[textError](err) {
				return Unavailable("classified", err)
			}
			return NeverRetry(err)
		},
	}
	dial := &net.OpError{Op: "dial", Err: syscall.EACCES}
	for want, cause := range map[string]error{
		"disk":       fmt.Errorf("save: %w", errors.Join(errBoom, syscall.EACCES)),
		"network":    fmt.Errorf("save: %w", dial),
		"db":         fmt.Errorf("save: %w", Unavailable("db", dial)),
		"classified": textError("503"),
	} {
		equal(t, wrapperFor(t, config, cause).Outage.GetDependency(), want)
	}
	for _, cause := range []error{errBoom, NeverRetry(dial), Unavailable("db", NeverRetry(errBoom))} {
		equal(t, deadReason(wrapperFor(t, config, cause)), "NOT_RETRYABLE")
	}
	equal(t, summary(lastFailure(wrapperFor(t, config, Unavailable("db", textError("down"))))), "retryd.textError: down")
	check(t, Unavailable("db", nil))
}

func TestTheSourceWaitsWhileNothingCanSucceedButTheOwnTopicDoesNot(t *testing.T) {
	r := newRig(t, nil)
	r.write("orders", 0, slices.Repeat([]string{"down"}, 100)...)
	var seen values
	r.run(func(_ context.Context, d *Delivery) error {
		if seen.add(string(d.Record.Value)); seen.has("probe") {
			return nil
		}
		return Unavailable("", errBoom)
	})
	r.awaitEvents(WasUnavailable, maxStrain/failureStrain)
	r.write("orders.billing.retry", 1, "probe")
	r.awaitCommit(0, 100)
	if failed := slices.Index(seen.all(), "probe"); failed >= 2*maxStrain/failureStrain {
		t.Errorf("%d calls failed", failed)
	}
}

func TestALoopOfYourOwnAnswersOnThePartitionThatAsked(t *testing.T) {
	r := newRig(t, nil)
	check(t, r.cluster.CreateTopic("retry-act-00h05m", 8, nil))
	p := r.publisher()
	state, err := marshal(&retrypb.RetryWrapper{Original: &retrypb.Record{Topic: "orders"}, Group: "billing", PayloadCrc32: new(uint32)})
	check(t, err)
	for _, partition := range []string{"99", "5", "5"} {
		d, _ := r.Read(&kgo.Record{Topic: "orders", Headers: []kgo.RecordHeader{
			{Key: stateHeader, Value: base64.StdEncoding.AppendEncode(nil, state)},
			{Key: receiptHeader, Value: []byte("retry-act-00h05m:" + partition + ":token")},
		}})
		p.Succeeded(d)
		check(t, p.Publish(patientContext(t), d, errBoom))
	}
	check(t, p.Flush(patientContext(t)))
	waitFor(t, "the receipts", func() bool { return r.cluster.PartitionInfo("retry-act-00h05m", 5).HighWatermark == 4 })
}

func TestAScheduleSucceedsOnlyOnceItIsAcknowledged(t *testing.T) {
	r := newRig(t, nil)
	s, err := NewScheduler(Config{}, r.seeds)
	check(t, err)
	defer s.Close()
	ctx, large := patientContext(t), &kgo.Record{Value: make([]byte, 2*batchMaxBytes)}
	check(t, s.Schedule(ctx, "mail", large, time.Now(), "reminder"))
	check(t, s.Cancel(ctx, "reminder"))
	equal(t, r.written(firstTier), 2)

	errorSays(t, s.Schedule(ctx, "no topic", large, time.Now(), ""), "not a topic name")
	errorSays(t, s.Schedule(ctx, "mail", large, time.Now(), "reminder\n"), "schedule's id")
	r.refuse(kerr.TopicAuthorizationFailed)
	errorSays(t, s.Cancel(ctx, "reminder"), "TOPIC_AUTHORIZATION_FAILED")
}
