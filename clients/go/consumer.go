package retryd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const startUpTimeout = time.Minute

type (
	startOffsets  = map[string]map[int32]kgo.Offset
	offsetsAdjust = func(context.Context, startOffsets) (startOffsets, error)
)

// NewConsumer returns a member of the group, for a loop of your own. The caller closes it.
//
// It checks that the topics exist and suit the policy, and creates or mends the group's own topics.
// The client reads those too, also ones that appear later, from their earliest offset, whatever opts
// say of the others.
func (r *Retrier) NewConsumer(ctx context.Context, topics []string, opts ...kgo.Opt) (*kgo.Client, error) {
	if r.isOrdered {
		return nil, errors.New("retryd: a loop of your own cannot keep order: Ordered needs Run")
	}
	return r.newConsumer(ctx, topics, opts, nil)
}

// An assignmentHook has the last word on where an assignment starts.
type assignmentHook = func(context.Context, *kgo.Client, startOffsets) error

func (r *Retrier) newConsumer(ctx context.Context, topics []string, opts []kgo.Opt, assigned assignmentHook) (*kgo.Client, error) {
	own, err := r.ownTopics(topics)
	if err != nil {
		return nil, fmt.Errorf("retryd: %w", err)
	}
	opts = slices.Concat([]kgo.Opt{kgo.ConsumerGroup(r.group)}, opts)
	adjust, watched, err := r.checkCluster(ctx, topics, opts)
	if err != nil {
		return nil, fmt.Errorf("retryd: %w", err)
	}

	read := slices.Clone(topics)
	for _, source := range topics {
		if !slices.Contains(watched, source) {
			read = append(read, r.ownTopic(source))
		}
	}
	var client *kgo.Client
	created := make(chan struct{}) // The client may join its group before NewClient returns.
	defer close(created)
	client, err = kgo.NewClient(append(opts,
		kgo.ConsumeTopics(read...),
		kgo.AdjustFetchOffsetsFn(func(ctx context.Context, offsets startOffsets) (startOffsets, error) {
			<-created
			err := startEarliest(ctx, client, own, offsets)
			if err == nil && adjust != nil {
				offsets, err = adjust(ctx, offsets)
			}
			if err == nil && assigned != nil {
				err = assigned(ctx, client, offsets)
			}
			return offsets, err
		}))...)
	if err != nil {
		return nil, fmt.Errorf("retryd: create the consumer: %w", err)
	}
	for _, source := range watched {
		if checkTopicName(r.ownTopic(source)) == nil {
			go r.watchOwnTopic(client, source)
		}
	}
	return client, nil
}

// ownTopics returns the names of the sources' own topics. It checks all that the policy needs.
func (r *Retrier) ownTopics(sources []string) ([]string, error) {
	if len(sources) == 0 {
		return nil, errors.New("name at least one topic")
	}
	var own []string
	for _, source := range sources {
		own = append(own, r.ownTopic(source))
		if err := checkTopicName(source); err != nil {
			return nil, err
		}
		if err := checkTopicName(r.ownTopic(source)); err != nil && r.destination == OwnTopic {
			return nil, fmt.Errorf("the group's own topic: %w", err)
		}
		if r.isOrdered && source == r.ownTopic(source) {
			return nil, fmt.Errorf("%s is an own topic: under Ordered, name only its source", source)
		}
	}
	return own, nil
}

// checkCluster prepares the topics, through a client that reads none and so joins no group.
// It returns the user's AdjustFetchOffsetsFn, which only a client can find among the options,
// and the topics that have no own topic yet.
func (r *Retrier) checkCluster(ctx context.Context, topics []string, opts []kgo.Opt) (_ offsetsAdjust, watched []string, _ error) {
	client, err := kgo.NewClient(slices.Concat(opts, []kgo.Opt{kgo.ConsumeTopics()})...)
	if err != nil {
		return nil, nil, fmt.Errorf("create the consumer: %w", err)
	}
	defer client.CloseAllowingRebalance()
	if group := client.OptValue(kgo.ConsumerGroup); group != r.group {
		return nil, nil, fmt.Errorf("kgo.ConsumerGroup is %q, but Config.Group is %q", group, r.group)
	}
	if client.OptValue(kgo.ConsumeRegex) == true {
		return nil, nil, errors.New("kgo.ConsumeRegex is not supported: name each topic")
	}
	if r.isOrdered {
		if err := checkAssignor(client); err != nil {
			return nil, nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, startUpTimeout)
	defer cancel()
	for _, topic := range topics {
		hasOwn, err := r.prepareTopic(ctx, client, topic)
		if err != nil {
			return nil, nil, fmt.Errorf("topic %s: %w", topic, err)
		}
		if !hasOwn {
			watched = append(watched, topic)
		}
	}
	return client.OptValue(kgo.AdjustFetchOffsetsFn).(offsetsAdjust), watched, nil
}

// startEarliest keeps the user's start and reset offsets from skipping retries on the own topics:
// where the group has no commit, and where retention has overtaken its commit.
func startEarliest(ctx context.Context, client *kgo.Client, own []string, offsets startOffsets) error {
	uncommitted := client.OptValue(kgo.ConsumeStartOffset)
	for _, topic := range own {
		if len(offsets[topic]) == 0 {
			continue
		}
		listed, err := listStarts(ctx, client, topic)
		if err != nil {
			return err
		}
		for partition, offset := range offsets[topic] {
			if offset == uncommitted || offset.EpochOffset().Offset < listed[topic][partition].Offset {
				offsets[topic][partition] = kgo.NewOffset().AtStart()
			}
		}
	}
	return nil
}

// listStarts passes over a partition that is offline, which must not keep the group from the others.
func listStarts(ctx context.Context, client *kgo.Client, topics ...string) (kadm.ListedOffsets, error) {
	listed, err := kadm.NewClient(client).ListStartOffsets(ctx, topics...)
	if err != nil && !is[*kadm.ShardErrors](err) {
		return nil, fmt.Errorf("retryd: find the start of %v: %w", topics, err)
	}
	return listed, nil
}
