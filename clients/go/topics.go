package retryd

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	newTopicPollDelay = 100 * time.Millisecond
	sourceGrace       = 5 * time.Second
)

// prepareTopic checks that a source suits the policy, and creates or mends its own topic.
// It reports whether the source has one.
func (r *Retrier) prepareTopic(ctx context.Context, client *kgo.Client, source string) (bool, error) {
	partitions, err := awaitTopic(ctx, client, source, sourceGrace)
	own := r.ownTopic(source)
	if err != nil || own == source {
		return err == nil, err
	}
	if r.destination == OriginalTopic {
		if err := r.refuseCompacted(ctx, client, source); err != nil || checkTopicName(own) != nil {
			return false, err
		}
	}

	_, err = partitionCount(ctx, client, own)
	isMissing := errors.Is(err, kerr.UnknownTopicOrPartition)
	if r.destination == OriginalTopic && (isMissing || isForbidden(err)) {
		return false, nil
	}
	if isMissing {
		err = createOwnTopic(ctx, client, source, own, partitions)
	}
	if err == nil {
		err = r.mendOwnTopic(ctx, client, source)
	}
	if err == nil && r.isOrdered {
		err = r.matchPartitions(ctx, client, source)
	}
	if err != nil {
		return false, fmt.Errorf("own topic %s: %w", own, err)
	}
	return true, nil
}

func (r *Retrier) refuseCompacted(ctx context.Context, client *kgo.Client, source string) error {
	found, err := topicSettings(ctx, client, source)
	if isForbidden(err) {
		r.describeWarning.Do(func() {
			r.log.Warn("retryd: not permitted to describe the topic's settings, so compaction is not checked",
				"topic", source)
		})
		return nil
	}
	if isCompacted(found) {
		return errors.New("it is compacted, so a late retry could overwrite a newer value: " +
			"redeliver to the group's own topic, which is the default destination")
	}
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

// topicSettings waits for a broker that has not yet heard of the topic.
func topicSettings(ctx context.Context, client *kgo.Client, topic string) (settings, error) {
	for deadline := time.Now().Add(sourceGrace); ; time.Sleep(newTopicPollDelay) {
		described, err := kadm.NewClient(client).DescribeTopicConfigs(ctx, topic)
		found := settings{}
		for _, resource := range described {
			err = errors.Join(err, resource.Err)
			for _, config := range resource.Configs {
				found[config.Key] = config.MaybeValue()
			}
		}
		if err == nil {
			return found, nil
		}
		if !errors.Is(err, kerr.UnknownTopicOrPartition) || time.Now().After(deadline) {
			return nil, fmt.Errorf("read the settings of %s, which takes the right DescribeConfigs: %w", topic, err)
		}
	}
}

func isForbidden(err error) bool {
	return errors.Is(err, kerr.TopicAuthorizationFailed) || errors.Is(err, kerr.ClusterAuthorizationFailed)
}

func isCompacted(topic settings) bool {
	return strings.Contains(topic["cleanup.policy"], "compact")
}
