// Package retryd hands the records that a Kafka consumer fails on to the retryd service, which
// delivers them again later. The partition moves on meanwhile.
//
// [Retrier.Run] is a complete consumer loop. A loop of your own is built from
// [Retrier.NewConsumer], [Retrier.Read] and either a [Publisher] or [Retrier.Wrap].
package retryd

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"sync"
	"time"
	"unicode/utf8"
)

// Config holds the settings of a [Retrier]. Only Group is required.
type Config struct {
	// Group is the consumer group.
	Group string

	// Policy says when and where a failed record returns. The default is [Tiered].
	Policy *Policy

	// Unavailable lists the errors that count as marked by [Unavailable], also as the cause of another.
	Unavailable []ErrorClass

	// Patience is how long a record may wait for a dependency without spending an attempt.
	// The default is 24 hours. A negative value means not at all.
	Patience time.Duration

	// Ordered has [Retrier.Run] try no record before every earlier record of its key is finished.
	Ordered bool

	// OnDead says what a dead letter does to the later records of its key.
	OnDead OnDead

	// Prefix starts the names of the service's topics. The default is "retry".
	Prefix string

	// Tiers, unless nil, replaces the four retry topics: it maps each topic's delay to its name.
	Tiers map[time.Duration]string

	// DeadLetterTopic replaces PREFIX-dlq.
	DeadLetterTopic string

	// RequestIDHeader names the header that holds the request id. The default is "x-request-id".
	RequestIDHeader string

	// Classify sees each error that carries no verdict yet, and may return it wrapped by
	// [NeverRetry], [RetryAfter] or [Unavailable]. Any other result, nil included, means an ordinary retry.
	Classify func(error) error

	// Logger gets the library's logs. The default is [slog.Default].
	Logger *slog.Logger

	// OnEvent is the hook for metrics. It is called from several goroutines, one call at a time.
	// It must return quickly and must not call the library.
	OnEvent func(Event)
}

// A Retrier applies one group's policy to its failed records. It is safe for concurrent use.
type Retrier struct {
	group           string
	ownSuffix       string
	delaysMs        []uint64
	destination     Destination
	unavailable     []ErrorClass
	patienceMs      uint64
	isOrdered       bool
	onDead          OnDead
	tiers           []tier // Shortest first.
	deadLetterTopic string
	requestIDHeader string
	classify        func(error) error
	log             *slog.Logger

	eventMu sync.Mutex
	onEvent func(Event)

	describeWarning sync.Once
}

type tier struct {
	delayMs uint64
	topic   string
}

// New checks the settings and returns a Retrier. It makes no connection.
func New(config Config) (*Retrier, error) {
	prefix := config.prefix()
	policy := cmp.Or(config.Policy, Tiered())
	r := &Retrier{
		group:           config.Group,
		ownSuffix:       "." + config.Group + ".retry",
		destination:     policy.Destination,
		unavailable:     slices.Clone(config.Unavailable),
		patienceMs:      milliseconds(cmp.Or(config.Patience, defaultPatience)),
		isOrdered:       config.Ordered,
		onDead:          config.OnDead,
		deadLetterTopic: cmp.Or(config.DeadLetterTopic, prefix+"-dlq"),
		requestIDHeader: cmp.Or(config.RequestIDHeader, "x-request-id"),
		classify:        config.Classify,
		log:             cmp.Or(config.Logger, slog.Default()),
		onEvent:         config.OnEvent,
	}
	if r.group == "" || !utf8.ValidString(r.group) {
		return nil, errors.New("retryd: Group is required, and must be valid UTF-8")
	}
	if err := checkTopicName(r.deadLetterTopic); err != nil {
		return nil, fmt.Errorf("retryd: dead-letter topic: %w", err)
	}
	if slices.ContainsFunc(r.unavailable, func(class ErrorClass) bool { return class.matches == nil }) {
		return nil, errors.New("retryd: Unavailable: make each class with ErrorType or ErrorValue")
	}
	if r.onDead != Block && r.onDead != Skip {
		return nil, fmt.Errorf("retryd: OnDead %d is neither Block nor Skip", r.onDead)
	}
	if r.isOrdered && r.destination == OriginalTopic {
		return nil, errors.New("retryd: Ordered needs the group's own topic as the policy's destination, not the original topic")
	}
	var err error
	if r.delaysMs, err = policy.options(); err != nil {
		return nil, fmt.Errorf("retryd: Policy: %w", err)
	}
	if r.tiers, err = sortedTiers(config.Tiers, prefix); err != nil {
		return nil, fmt.Errorf("retryd: Tiers: %w", err)
	}
	return r, nil
}

func (c Config) prefix() string { return cmp.Or(c.Prefix, "retry") }

func sortedTiers(topics map[time.Duration]string, prefix string) ([]tier, error) {
	if topics == nil {
		topics = map[time.Duration]string{
			time.Minute:      prefix + "-act-00h01m",
			5 * time.Minute:  prefix + "-act-00h05m",
			30 * time.Minute: prefix + "-act-00h30m",
			time.Hour:        prefix + "-act-01h00m",
		}
	}
	if len(topics) == 0 {
		return nil, errors.New("at least one is needed")
	}
	var tiers []tier
	for delay, topic := range topics {
		if delay < 0 || delay%time.Millisecond != 0 {
			return nil, fmt.Errorf("%v must be a whole number of milliseconds, 0 or more", delay)
		}
		if err := checkTopicName(topic); err != nil {
			return nil, err
		}
		tiers = append(tiers, tier{milliseconds(delay), topic})
	}
	slices.SortFunc(tiers, func(a, b tier) int { return cmp.Compare(a.delayMs, b.delayMs) })
	return tiers, nil
}

// tierFor returns the longest tier that is not above the delay, or else the shortest.
func (r *Retrier) tierFor(delayMs uint64) string {
	for _, t := range slices.Backward(r.tiers) {
		if t.delayMs <= delayMs {
			return t.topic
		}
	}
	return r.tiers[0].topic
}

var topicName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)

func checkTopicName(topic string) error {
	if !topicName.MatchString(topic) || topic == "." || topic == ".." {
		return fmt.Errorf("%q is not a topic name that Kafka takes: "+
			"use 1 to 249 letters, digits, dots, underscores and hyphens", topic)
	}
	return nil
}
