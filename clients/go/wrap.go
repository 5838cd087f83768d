package retryd

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/protobuf/proto"

	"retryd.io/client/internal/retrypb"
)

const (
	maxFailures     = 10
	maxTypeBytes    = 256
	maxMessageBytes = 2048
	maxKeyBytes     = 16 << 10 // A wrapper holds its key twice, and has only 64 KiB to spare.
)

// Wrap returns the record to publish for a delivery that failed with cause: a retry, or a dead
// letter. It is for a producer of your own, which should use acks=all and idempotence. Commit past
// the failed record only after the broker has acknowledged this one.
func (r *Retrier) Wrap(d *Delivery, cause error) (*kgo.Record, error) {
	return r.encode(r.nextWrapper(d, r.failureOf(cause), time.Now()))
}

// nextWrapper decides what becomes of a failed delivery. It leaves d as it was.
func (r *Retrier) nextWrapper(d *Delivery, f failure, now time.Time) *retrypb.RetryWrapper {
	w := proto.CloneOf(d.base)
	w.Failures = append(w.Failures, &retrypb.Failure{
		AtMs:    now.UnixMilli(),
		Type:    cleanText(f.typeName, maxTypeBytes),
		Message: cleanText(f.message, maxMessageBytes),
	})
	if excess := len(w.Failures) - maxFailures; excess > 0 {
		w.Failures = slices.Delete(w.Failures, 1, 1+excess)
	}

	if w.Attempt == 0 {
		w.RemainingMs = r.delaysMs
		switch topic := d.readFrom.topic; {
		case r.destination == OwnTopic:
			w.TargetTopic = r.ownTopic(topic)
		case topic != w.Original.Topic:
			w.TargetTopic = topic
		default:
			w.TargetTopic = ""
		}
	}

	w.Outage = r.nextOutage(w.Outage, f, now.UnixMilli())
	switch {
	case w.Outage.GetFailures() > 0:
		w.Attempt++
		w.DelayMs = outageDelayMs(w.Outage.Failures)
	case f.never:
		w.DeadReason, w.DelayMs, w.RemainingMs = retrypb.DeadReason_DEAD_REASON_NOT_RETRYABLE, 0, nil
	case len(w.RemainingMs) == 0:
		w.DeadReason, w.DelayMs = retrypb.DeadReason_DEAD_REASON_EXHAUSTED, 0
	default:
		w.Attempt++
		w.DelayMs, w.RemainingMs = valueOr(f.delayMs, w.RemainingMs[0]), w.RemainingMs[1:]
	}
	if r.isSkipped(w) {
		w.Order = nil
	} else if w.Order != nil {
		w.Order.After = nil
	}
	return w
}

// encode leaves the timestamp to the producer, so that the delay counts from the moment of sending.
func (r *Retrier) encode(w *retrypb.RetryWrapper) (*kgo.Record, error) {
	value, err := marshal(w)
	if err != nil {
		return nil, err
	}
	record := &kgo.Record{Topic: r.tierFor(w.DelayMs), Key: wrapperKey(w), Value: value}
	if reason := deadReason(w); reason != "" {
		record.Topic = r.deadLetterTopic
		record.Headers = []kgo.RecordHeader{
			{Key: "retryd-id", Value: []byte(w.Id)},
			{Key: "retryd-topic", Value: []byte(w.Original.Topic)},
			{Key: "retryd-group", Value: []byte(w.Group)},
			{Key: "retryd-reason", Value: []byte(reason)},
			{Key: "retryd-error", Value: []byte(summary(lastFailure(w)))},
		}
	} else if w.Order != nil { // All of a key's wrappers go to one partition of one tier.
		record.Topic, record.Key = r.tiers[0].topic, fmt.Appendf(nil, "%012x", w.Order.KeyHash)
	}
	return record, nil
}

func marshal(w *retrypb.RetryWrapper) ([]byte, error) {
	value, err := proto.Marshal(w)
	if err != nil {
		return nil, fmt.Errorf("retryd: encode the wrapper of %q: %w", w.Id, err)
	}
	return value, nil
}

func wrapperKey(w *retrypb.RetryWrapper) []byte {
	if len(w.Original.Key) > maxKeyBytes {
		return nil
	}
	return w.Original.Key
}

// deadReason is empty for a retry.
func deadReason(w *retrypb.RetryWrapper) string {
	if w.DeadReason == retrypb.DeadReason_DEAD_REASON_UNSPECIFIED {
		return ""
	}
	return strings.TrimPrefix(w.DeadReason.String(), "DEAD_REASON_")
}

// lastFailure is nil for a record that has never failed.
func lastFailure(w *retrypb.RetryWrapper) *retrypb.Failure {
	if len(w.Failures) == 0 {
		return nil
	}
	return w.Failures[len(w.Failures)-1]
}

func summary(f *retrypb.Failure) string {
	if f.Type == "" || f.Message == "" {
		return f.Type + f.Message
	}
	return f.Type + ": " + f.Message
}

// cleanText returns valid UTF-8 of at most maxBytes, cut between characters.
func cleanText(text string, maxBytes int) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if len(text) <= maxBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxBytes], "")
}
