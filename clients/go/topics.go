package retryd

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	ownTopicMarginBytes = 64 << 10 // Room for the headers of a redelivery.
	newTopicPollDelay   = 100 * time.Millisecond
	sourceGrace         = 5 * time.Second
	ownTopicGrace       = 30 * time.Second
)

// prepareTopic checks that a source suits the policy, and creates or verifies its own topic.
func (r *Retrier) prepareTopic(ctx context.Context, client *kgo.Client, source string) error {
	partitions, err := awaitTopic(ctx, client, source, sourceGrace)
	if err != nil {
		return err
	}
	settings, err := r.topicSettings(ctx, client, source)
	if err != nil {
		return err
	}
	if r.destination == OriginalTopic {
		if isCompacted(settings) {
			return errors.New("it is compacted, so a late retry could overwrite a newer value: " +
				"redeliver to the group's own topic (Destination: retryd.OwnTopic)")
		}
		return nil
	}

	own := r.ownTopic(source)
	_, err = partitionCount(ctx, client, own)
	switch {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		err = createOwnTopic(ctx, client, own, partitions, settings)
	case err == nil:
		if settings, err = r.topicSettings(ctx, client, own); isCompacted(settings) {
			err = errors.New("it is compacted, which would lose retries: set cleanup.policy=delete")
		}
	}
	if err != nil {
		return fmt.Errorf("own topic %s: %w", own, err)
	}
	return nil
}

func createOwnTopic(ctx context.Context, client *kgo.Client, topic string, partitions int32, source map[string]string) error {
	settings := map[string]*string{"cleanup.policy": new("delete")}
	if maxBytes, err := strconv.ParseInt(source["max.message.bytes"], 10, 32); err == nil {
		settings["max.message.bytes"] = new(strconv.FormatInt(min(maxBytes+ownTopicMarginBytes, 1<<31-1), 10))
	}
	response, err := kadm.NewClient(client).CreateTopic(ctx, partitions, -1, settings, topic)
	if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) { // Another member may have been first.
		return errors.Join(fmt.Errorf("create it: %w", err), brokerMessage(response.ErrMessage))
	}
	_, err = awaitTopic(ctx, client, topic, ownTopicGrace)
	return err
}

// awaitTopic returns a topic's partition count. Brokers learn of a topic a moment after its creation.
func awaitTopic(ctx context.Context, client *kgo.Client, topic string, grace time.Duration) (int32, error) {
	for deadline := time.Now().Add(grace); ; time.Sleep(newTopicPollDelay) {
		count, err := partitionCount(ctx, client, topic)
		if !kerr.IsRetriable(err) || time.Now().After(deadline) {
			return count, err
		}
	}
}

func brokerMessage(text string) error {
	if text == "" {
		return nil
	}
	return errors.New(text)
}

// partitionCount asks a broker each time, where kadm would answer from its cache.
func partitionCount(ctx context.Context, client *kgo.Client, topic string) (int32, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return 0, err
	}
	if len(response.Topics) != 1 {
		return 0, fmt.Errorf("the broker described %d topics instead of one", len(response.Topics))
	}
	return int32(len(response.Topics[0].Partitions)), kerr.ErrorForCode(response.Topics[0].ErrorCode)
}

// topicSettings returns none when describing the topic is not permitted.
func (r *Retrier) topicSettings(ctx context.Context, client *kgo.Client, topic string) (map[string]string, error) {
	described, err := kadm.NewClient(client).DescribeTopicConfigs(ctx, topic)
	settings := map[string]string{}
	for _, resource := range described {
		err = errors.Join(err, resource.Err)
		for _, config := range resource.Configs {
			settings[config.Key] = config.MaybeValue()
		}
	}
	if errors.Is(err, kerr.TopicAuthorizationFailed) || errors.Is(err, kerr.ClusterAuthorizationFailed) {
		r.describeWarning.Do(func() {
			r.log.Warn("retryd: not permitted to describe the topic's settings, so compaction is not checked",
				"topic", topic)
		})
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("describe its settings: %w", err)
	}
	return settings, nil
}

func isCompacted(settings map[string]string) bool {
	return strings.Contains(settings["cleanup.policy"], "compact")
}
