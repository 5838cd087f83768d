package retryd

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	ownTopicMarginBytes  = 64 << 10 // Room for the headers of a redelivery.
	ownTopicMinRetention = 14 * 24 * time.Hour
	ownTopicGrace        = 30 * time.Second
	ownTopicLookUpDelay  = 5 * time.Second
)

type settings = map[string]string

// What a topic is taken to have before its creation, so that every setting is given.
var unset = settings{"cleanup.policy": "compact", "retention.bytes": "0"}

// toKeepRetries returns the changes to an own topic without which a waiting retry could be deleted.
func toKeepRetries(source, own settings) settings {
	changes := settings{}
	if needed := max(limit(source, "retention.ms"), ownTopicMinRetention.Milliseconds()); limit(own, "retention.ms") < needed {
		changes["retention.ms"] = strconv.FormatInt(needed, 10)
		if needed == math.MaxInt64 {
			changes["retention.ms"] = "-1"
		}
	}
	if own["retention.bytes"] != "" && limit(own, "retention.bytes") < math.MaxInt64 {
		changes["retention.bytes"] = "-1"
	}
	if isCompacted(own) {
		changes["cleanup.policy"] = "delete"
	}
	return changes
}

// toFitRetries returns the change without which the source's largest record would not fit.
func toFitRetries(source, own settings, marginBytes int64) settings {
	largest := limit(source, "max.message.bytes")
	needed := min(largest, math.MaxInt32-marginBytes) + marginBytes
	if largest == 0 || limit(own, "max.message.bytes") >= needed {
		return settings{}
	}
	return settings{"max.message.bytes": strconv.FormatInt(needed, 10)}
}

// limit turns Kafka's -1 for no limit into the largest. One that the broker does not report is 0.
func limit(topic settings, name string) int64 {
	value, _ := strconv.ParseInt(strings.TrimSpace(topic[name]), 10, 64)
	if value < 0 {
		return math.MaxInt64
	}
	return value
}

func createOwnTopic(ctx context.Context, client *kgo.Client, source, own string, partitions int32) error {
	theirs, err := topicSettings(ctx, client, source)
	if err != nil {
		return err
	}
	create := func(marginBytes int64) error {
		given := toKeepRetries(theirs, unset)
		maps.Copy(given, toFitRetries(theirs, unset, marginBytes))
		configs := map[string]*string{}
		for name, value := range given {
			configs[name] = &value
		}
		response, err := kadm.NewClient(client).CreateTopic(ctx, partitions, -1, configs, own)
		if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) { // Another member may have been first.
			return errors.Join(fmt.Errorf("create it: %w", err), brokerMessage(response.ErrMessage))
		}
		return nil
	}
	err = create(ownTopicMarginBytes)
	// A managed service may cap the size at the source's.
	if errors.Is(err, kerr.PolicyViolation) || errors.Is(err, kerr.InvalidConfig) {
		err = create(0)
	}
	if err == nil {
		_, err = awaitTopic(ctx, client, own, ownTopicGrace)
	}
	return err
}

// mendOwnTopic raises the settings that fall short. It fails if retries could still be deleted.
func (r *Retrier) mendOwnTopic(ctx context.Context, client *kgo.Client, source string) error {
	own := r.ownTopic(source)
	theirs, err := topicSettings(ctx, client, source)
	if err != nil {
		return err
	}
	ours, err := topicSettings(ctx, client, own)
	if err != nil {
		return err
	}
	if err := r.alter(ctx, client, own, toKeepRetries(theirs, ours)); err != nil {
		return fmt.Errorf("it could delete waiting retries, and %w", err)
	}
	unreported := settings{"cleanup.policy": "delete", "retention.bytes": "-1"}
	maps.DeleteFunc(unreported, func(name, _ string) bool { return ours[name] != "" })
	if err := r.alter(ctx, client, own, unreported); err != nil {
		r.log.Warn("retryd: the broker leaves settings of the own topic unreported", "topic", own, "reason", err)
	}
	if err := r.alter(ctx, client, own, toFitRetries(theirs, ours, ownTopicMarginBytes)); err != nil {
		r.log.Warn("retryd: the own topic has no room for the largest retry", "topic", own, "reason", err)
		_ = r.alter(ctx, client, own, toFitRetries(theirs, ours, 0)) // The warning stands either way.
	}
	return nil
}

// matchPartitions gives the own topic as many partitions as its source, which order needs.
func (r *Retrier) matchPartitions(ctx context.Context, client *kgo.Client, source string) error {
	own := r.ownTopic(source)
	// Brokers learn of new partitions a moment after their creation.
	for deadline := time.Now().Add(sourceGrace); ; time.Sleep(newTopicPollDelay) {
		ours, ownErr := partitionCount(ctx, client, own)
		theirs, err := partitionCount(ctx, client, source)
		if err = errors.Join(ownErr, err); err != nil || ours == theirs {
			return err
		}
		if ours < theirs {
			var responses kadm.CreatePartitionsResponses
			responses, err = kadm.NewClient(client).UpdatePartitions(ctx, int(theirs), own)
			if err = errors.Join(err, responses.Error()); err == nil {
				r.log.Info("retryd: added partitions to the own topic", "topic", own, "partitions", theirs)
			}
		}
		if time.Now().After(deadline) {
			return errors.Join(fmt.Errorf("it has %d partitions and %s has %d, and Ordered needs the same number: "+
				"add to the smaller with kafka-topics.sh --alter --partitions %d", ours, source, theirs, max(ours, theirs)), err)
		}
	}
}

func (r *Retrier) alter(ctx context.Context, client *kgo.Client, own string, changes settings) error {
	if len(changes) == 0 {
		return nil
	}
	var steps []kadm.AlterConfig
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		steps = append(steps, kadm.AlterConfig{Op: kadm.SetConfig, Name: name, Value: new(changes[name])})
		pairs = append(pairs, name+"="+changes[name])
	}
	text := strings.Join(pairs, ",")
	responses, err := kadm.NewClient(client).AlterTopicConfigs(ctx, steps, own)
	for _, response := range responses {
		err = errors.Join(err, response.Err, brokerMessage(response.ErrMessage))
	}
	if err != nil {
		return fmt.Errorf("cannot be mended: %w\nRun: kafka-configs.sh --bootstrap-server BROKERS --alter --topic %s --add-config %s",
			err, own, text)
	}
	r.log.Info("retryd: mended the own topic", "topic", own, "set", text)
	return nil
}

// watchOwnTopic has the client read a source's own topic once that exists, or until it is closed.
// Reading a missing topic would be an error in every poll, and might auto-create it.
func (r *Retrier) watchOwnTopic(client *kgo.Client, source string) {
	own := r.ownTopic(source)
	for exists := false; !exists; {
		select {
		case <-client.Context().Done():
			return
		case <-time.After(ownTopicLookUpDelay):
		}
		_, err := partitionCount(client.Context(), client, own)
		exists = err == nil
	}
	// Whatever its settings are, reading it loses less than leaving it.
	r.log.Info("retryd: now reading the own topic too", "topic", own)
	client.AddConsumeTopics(own)
	if err := r.mendOwnTopic(client.Context(), client, source); err != nil && client.Context().Err() == nil {
		r.log.Error("retryd: retries may be lost", "topic", own, "reason", err)
	}
}
