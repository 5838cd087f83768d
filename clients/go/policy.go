package retryd

import (
	"fmt"
	"math"
	"strings"
	"time"
)

const maxOptions = 1000

// Destination says where a failed record is redelivered.
type Destination int

const (
	// OwnTopic, the default, redelivers to TOPIC.GROUP.retry, which only this group reads.
	OwnTopic Destination = iota
	// OriginalTopic redelivers to the topic that the record came from. Its other readers must skip it.
	OriginalTopic
)

// A Policy says when and where a failed record returns.
type Policy struct {
	// Delays holds the wait before each retry: at most 1,000, each rounded up to a millisecond.
	// With none, the first failure is a dead letter.
	Delays      []time.Duration
	Destination Destination
}

// Tiered returns the default policy: 1, 5, 30 and 60 minutes.
func Tiered() *Policy {
	return &Policy{Delays: []time.Duration{time.Minute, 5 * time.Minute, 30 * time.Minute, time.Hour}}
}

// Exponential returns the policy of 0.5, 1, 2, 4, 8, 16, 30 and 30 seconds.
func Exponential() *Policy {
	return &Policy{Delays: backoff(500, 2, 30_000, 8)}
}

// Backoff returns count delays for a [Policy]. They start at initial and grow by factor up to limit.
func Backoff(initial time.Duration, factor float64, limit time.Duration, count int) ([]time.Duration, error) {
	switch {
	case initial < 0 || limit < 0:
		return nil, fmt.Errorf("retryd: backoff from %v to %v: neither may be negative", initial, limit)
	case !(factor >= 1) || math.IsInf(factor, 0):
		return nil, fmt.Errorf("retryd: backoff factor %v must be a finite number, 1 or more", factor)
	case count < 0 || count > maxOptions:
		return nil, fmt.Errorf("retryd: backoff count %d must be from 0 to %d", count, maxOptions)
	}
	// The limit is rounded down, so that every delay fits a Duration.
	return backoff(float64(milliseconds(initial)), factor, float64(limit.Milliseconds()), count), nil
}

func backoff(nextMs, factor, limitMs float64, count int) []time.Duration {
	delays := make([]time.Duration, count)
	for i := range delays {
		delays[i] = time.Duration(min(nextMs, limitMs)) * time.Millisecond
		nextMs = min(nextMs*factor, limitMs)
	}
	return delays
}

// options checks the policy and returns its delays in milliseconds.
func (p *Policy) options() ([]uint64, error) {
	if p.Destination != OriginalTopic && p.Destination != OwnTopic {
		return nil, fmt.Errorf("destination %d is neither OriginalTopic nor OwnTopic", p.Destination)
	}
	if len(p.Delays) > maxOptions {
		return nil, fmt.Errorf("%d delays are more than the limit of %d", len(p.Delays), maxOptions)
	}
	options := make([]uint64, len(p.Delays))
	for i, delay := range p.Delays {
		if delay < 0 {
			return nil, fmt.Errorf("delay %v is negative", delay)
		}
		options[i] = milliseconds(delay)
	}
	return options, nil
}

// milliseconds rounds up, so that a record never returns early. A negative delay is 0.
func milliseconds(delay time.Duration) uint64 {
	const unit = uint64(time.Millisecond)
	return (uint64(max(delay, 0)) + unit - 1) / unit
}

// ownTopic returns the group's own topic for a source. That of an own topic is itself.
func (r *Retrier) ownTopic(source string) string {
	return strings.TrimSuffix(source, r.ownSuffix) + r.ownSuffix
}
