package retryd

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"retryd.io/client/internal/retrypb"
)

const maxScheduleIDBytes = 512

// A Scheduler has the service deliver records at a later time. It is safe for concurrent use.
type Scheduler struct {
	tier     string
	producer *producer
}

// NewScheduler returns a Scheduler for the caller to close. Of config it uses only Prefix and Tiers.
// The opts are those of [Retrier.NewPublisher].
func NewScheduler(config Config, opts ...kgo.Opt) (*Scheduler, error) {
	tiers, err := sortedTiers(config.Tiers, config.prefix())
	if err != nil {
		return nil, fmt.Errorf("retryd: Tiers: %w", err)
	}
	producer, err := newProducer(opts)
	if err != nil {
		return nil, err
	}
	return &Scheduler{tiers[0].topic, producer}, nil
}

// Schedule has the record's key, value and headers delivered to the topic at a time. It replaces what
// waits under the same id, unless id is empty. It returns nil once the broker has acknowledged that.
func (s *Scheduler) Schedule(ctx context.Context, topic string, record *kgo.Record, at time.Time, id string) error {
	wrapper, err := s.scheduled(topic, record, at, id, time.Now())
	if err != nil {
		return err
	}
	return s.send(ctx, wrapper)
}

// Cancel stops what waits under the id, if anything does. It returns nil once the broker has
// acknowledged that.
func (s *Scheduler) Cancel(ctx context.Context, id string) error {
	cancellation, err := s.cancellation(id)
	if err != nil {
		return err
	}
	return s.send(ctx, cancellation)
}

// Close closes the connections.
func (s *Scheduler) Close() { s.producer.close() }

func (s *Scheduler) scheduled(topic string, record *kgo.Record, at time.Time, id string, now time.Time) (*kgo.Record, error) {
	if err := checkTopicName(topic); err != nil {
		return nil, fmt.Errorf("retryd: %w", err)
	}
	now = now.Truncate(time.Millisecond)
	w := &retrypb.RetryWrapper{
		Original:   &retrypb.Record{Topic: topic, TimestampMs: new(now.UnixMilli())},
		DelayMs:    milliseconds(at.Sub(now)),
		ScheduleId: id,
	}
	copyPayload(w.Original, record)
	key := wrapperKey(w)
	if id != "" {
		if err := checkScheduleID(id); err != nil {
			return nil, err
		}
		key = []byte(id)
	}
	value, err := marshal(w)
	return &kgo.Record{Topic: s.tier, Key: key, Value: value, Timestamp: now}, err
}

func (s *Scheduler) cancellation(id string) (*kgo.Record, error) {
	headers := []kgo.RecordHeader{{Key: "retryd-cancel", Value: []byte(id)}}
	return &kgo.Record{Topic: s.tier, Key: []byte(id), Headers: headers}, checkScheduleID(id)
}

func checkScheduleID(id string) error {
	if id == "" || len(id) > maxScheduleIDBytes || !utf8.ValidString(id) || strings.Contains(id, "\x00") ||
		strings.Trim(id, " \t\n\v\f\r\"'") != id {
		return fmt.Errorf("retryd: a schedule's id must be 1 to %d bytes of UTF-8, "+
			"with no NUL, and no space or quote at either end", maxScheduleIDBytes)
	}
	return nil
}

func (s *Scheduler) send(ctx context.Context, record *kgo.Record) error {
	for alone := false; ; {
		var err error
		if alone {
			err = s.producer.sendAlone(ctx, *record)
		} else {
			select {
			case err = <-s.producer.send(*record):
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		switch {
		case err == nil:
			return nil
		case isTooLarge(err) && !alone:
			alone = true
		case !errors.Is(err, errNextCodec):
			return fmt.Errorf("retryd: publish to %s: %w", record.Topic, err)
		}
	}
}
