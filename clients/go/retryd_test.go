package retryd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"math"
	"net/url"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/protobuf/proto"

	"retryd.io/client/internal/retrypb"
)

func TestInvalidSettingsNameTheirCause(t *testing.T) {
	for cause, config := range map[string]Config{
		"Group is required": {},
		"valid UTF-8":       {Group: "\xff"},
		"-1s is negative":   {Group: "g", Policy: &Policy{Delays: []time.Duration{-time.Second}}},
		"1001 delays":       {Group: "g", Policy: &Policy{Delays: make([]time.Duration, 1001)}},
		"destination 7":     {Group: "g", Policy: &Policy{Destination: 7}},
		`"a b-dlq"`:         {Group: "g", Prefix: "a b"},
		`".."`:              {Group: "g", DeadLetterTopic: ".."},
		"at least one":      {Group: "g", Tiers: map[time.Duration]string{}},
		`"" is not a topic`: {Group: "g", Tiers: map[time.Duration]string{0: ""}},
		"-1ms must be":      {Group: "g", Tiers: map[time.Duration]string{-time.Millisecond: "t"}},
		"60ns must be":      {Group: "g", Tiers: map[time.Duration]string{60: "t"}},
	} {
		_, err := New(config)
		errorSays(t, err, cause)
	}
}

func TestInvalidBackoffsNameTheirCause(t *testing.T) {
	errorOf := func(_ []time.Duration, err error) error { return err }
	errorSays(t, errorOf(Backoff(-1, 2, time.Second, 1)), "negative")
	errorSays(t, errorOf(Backoff(1, 2, -1, 1)), "negative")
	for _, factor := range []float64{0.5, math.NaN(), math.Inf(1)} {
		errorSays(t, errorOf(Backoff(1, factor, time.Second, 1)), "factor")
	}
	for _, count := range []int{-1, 1001} {
		errorSays(t, errorOf(Backoff(1, 2, time.Second, count)), "count")
	}
}

func TestBackoffReachesTheLongestDurationWithoutOverflow(t *testing.T) {
	delays, err := Backoff(time.Second, 10, math.MaxInt64, 1000)
	check(t, err)
	equal(t, delays[999], time.Duration(math.MaxInt64).Truncate(time.Millisecond))
}

func wrapperFor(t *testing.T, config Config, cause error) *retrypb.RetryWrapper {
	t.Helper()
	config.Group = "billing"
	r := newRetrier(t, config)
	d, _ := r.Read(&kgo.Record{Topic: "orders"})
	record, err := r.Wrap(d, cause)
	check(t, err)
	return decode(t, record.Value)
}

func TestVerdictsSurviveWrappingAndKeepTheirCause(t *testing.T) {
	cause := &fs.PathError{Op: "open", Path: "ledger", Err: fs.ErrNotExist}
	err := fmt.Errorf("save: %w", NeverRetry(cause))
	equal(t, errors.Is(err, fs.ErrNotExist), true)

	w := wrapperFor(t, Config{}, err)
	equal(t, deadReason(w), "NOT_RETRYABLE")
	equal(t, summary(lastFailure(w)), "*fs.PathError: save: open ledger: file does not exist")
}

func TestSuccessStaysSuccessUnderAVerdict(t *testing.T) {
	check(t, NeverRetry(nil))
	check(t, RetryAfter(time.Second, nil))
}

func TestRetryAfterIsNeverEarly(t *testing.T) {
	for delay, want := range map[time.Duration]uint64{-time.Hour: 0, 1: 1, 1500 * time.Microsecond: 2, math.MaxInt64: 9223372036855} {
		equal(t, wrapperFor(t, Config{}, RetryAfter(delay, errBoom)).DelayMs, want)
	}
}

func TestErrorsAreClassifiedUnlessTheHandlerDecided(t *testing.T) {
	config := Config{Classify: func(err error) error {
		if _, ok := errors.AsType[textError](err); ok {
			return RetryAfter(time.Second, err)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return NeverRetry(err)
		}
		return nil
	}}
	equal(t, deadReason(wrapperFor(t, config, fmt.Errorf("load: %w", fs.ErrNotExist))), "NOT_RETRYABLE")
	equal(t, wrapperFor(t, config, textError("429")).DelayMs, 1000)
	equal(t, wrapperFor(t, config, errBoom).DelayMs, 60_000)
	equal(t, wrapperFor(t, config, RetryAfter(ms(5), fs.ErrNotExist)).DelayMs, 5)
}

func TestEvenANilErrorIsRetried(t *testing.T) {
	equal(t, wrapperFor(t, Config{}, nil).Attempt, 1)
}

func TestTheWrapperHoldsTheRecordAsItWasRead(t *testing.T) {
	r := newRetrier(t, Config{Group: "billing"})
	d, _ := r.Read(&kgo.Record{
		Topic: "orders", Key: []byte("key"), Value: []byte("value"),
		Headers: []kgo.RecordHeader{{Key: "name", Value: []byte("header")}},
	})
	clear(d.Record.Key)
	clear(d.Record.Value)
	clear(d.Record.Headers[0].Value)
	d.Record.Topic, d.Topic = "other", "other"

	for range 2 { // Wrapping changes nothing either.
		record, err := r.Wrap(d, errBoom)
		check(t, err)
		w := decode(t, record.Value)
		got := fmt.Sprintf("%s %s %s %s", w.Original.Topic, w.Original.Key, w.Original.Value, w.Original.Headers[0].Value)
		equal(t, got, "orders key value header")
		equal(t, w.Attempt, 1)
	}
}

func TestOnlyBytesThatCannotBeReadAreDeadAtOnce(t *testing.T) {
	failing := func(value string, err error) *retrypb.RetryWrapper {
		handler := Decoding(
			func(*kgo.Record) (int, error) { return 0, err },
			func(context.Context, *Delivery, int) error { panic("called without a value") })
		return wrapperFor(t, Config{}, handler(t.Context(), &Delivery{Record: &kgo.Record{Value: []byte(value)}}))
	}
	notJSON := json.Unmarshal([]byte("<html>"), new(any))
	for _, err := range []error{
		notJSON,
		fmt.Errorf("order: %w", json.Unmarshal([]byte("[]"), new(int))),
		proto.Unmarshal([]byte{10, 9}, &retrypb.Record{}),
		errors.New("unknown magic byte"),
		NeverRetry(errBoom),
	} {
		equal(t, deadReason(failing("<html>", err)), "NOT_RETRYABLE")
	}
	for _, err := range []error{
		&url.Error{Op: "Get", Err: syscall.ECONNREFUSED},
		fmt.Errorf("fetch the schema: %w", context.DeadlineExceeded),
		errors.New("schema registry request failed error code: 50001"),
		io.ErrUnexpectedEOF,
		notJSON, // The registry's answer, since the value is framed.
	} {
		equal(t, failing("\x00\x00\x00\x00\x07", err).Attempt, 1)
	}
	equal(t, failing("<html>", RetryAfter(time.Second, notJSON)).DelayMs, 1000)
}

func TestEveryPolicyTakesTheOwnTopic(t *testing.T) {
	for _, policy := range []*Policy{nil, Tiered(), Exponential(), {Delays: []time.Duration{0}}} {
		equal(t, wrapperFor(t, Config{Policy: policy}, errBoom).TargetTopic, "orders.billing.retry")
	}
}

func TestLogsOfADeliveryCarryItsIds(t *testing.T) {
	var logs logLines
	logger := slog.New(LogHandler(slog.NewTextHandler(&logs, nil))).With("service", "billing")
	d, _ := newRetrier(t, Config{Group: "billing"}).Read(&kgo.Record{
		Topic: "orders", Headers: []kgo.RecordHeader{{Key: "X-Request-Id", Value: []byte("r\n1")}},
	})
	logger.InfoContext(d.Context(t.Context()), "inside")
	logger.InfoContext(t.Context(), "outside")

	_, inside, _ := strings.Cut(logs.all()[0], "msg=")
	_, outside, _ := strings.Cut(logs.all()[1], "msg=")
	equal(t, inside, `inside service=billing retryd_id=orders:0:0:-1:billing request_id="r\n1"`+"\n")
	equal(t, outside, "outside service=billing\n")
}
