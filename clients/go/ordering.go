package retryd

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	largestRoomBytes  = 4096
	smallestRoomBytes = 128

	shortestCommitInterval = 250 * time.Millisecond
	orderedFetchMaxWait    = 100 * time.Millisecond // A full table pauses and resumes its partition often.
	splitMendInterval      = 3 * time.Second
)

// An ordering is the Kafka side of key order: it takes the tables from the commits, and commits them.
// The range assignor takes all partitions away before it gives any, so an assignment is never partial.
type ordering struct {
	*loop
	sources []string

	// committing is held from the snapshots to the broker's answer, so that no commit crosses a
	// rebalance. It is taken before loop.turn.
	committing sync.Mutex

	// Guarded by loop.turn.
	pairs       []*pair
	split       []string // The sources that have half a pair here.
	roomBytes   int
	isRoomKnown bool
}

func (o *ordering) consumerOpts(opts []kgo.Opt) []kgo.Opt {
	defaults := []kgo.Opt{
		kgo.Balancers(kgo.RangeBalancer()),
		kgo.AutoCommitInterval(commitInterval),
		kgo.FetchMaxWait(orderedFetchMaxWait),
	}
	return slices.Concat(defaults, opts, []kgo.Opt{kgo.DisableAutoCommit()})
}

func checkAssignor(client *kgo.Client) error {
	const remedy = "can give a source partition and its own partition to different members, which Ordered forbids: leave it out"
	for _, balancer := range client.OptValue(kgo.Balancers).([]kgo.GroupBalancer) {
		if name := balancer.ProtocolName(); name != "range" {
			return fmt.Errorf("the assignor %s in kgo.Balancers %s", name, remedy)
		}
	}
	if client.OptValue(kgo.ServerSideBalancer) == true {
		return errors.New("kgo.ServerSideBalancer " + remedy)
	}
	if client.OptValue(kgo.BalanceRacks) == true {
		return errors.New("kgo.BalanceRacks " + remedy)
	}
	return nil
}

// assigned sets the pairs up, and takes the halves of split ones out of the offsets.
func (o *ordering) assigned(ctx context.Context, client *kgo.Client, offsets startOffsets) error {
	admin := kadm.NewClient(client)
	commits, err := admin.FetchOffsets(ctx, o.group)
	if err != nil {
		return fmt.Errorf("retryd: read the tables of blocked keys: %w", err)
	}
	var pairs []*pair
	var split []string
	for _, source := range o.sources {
		own := o.ownTopic(source)
		if dropUnpaired(offsets[source], offsets[own])+dropUnpaired(offsets[own], offsets[source]) > 0 {
			split = append(split, source)
		}
		starts, err := listStarts(ctx, client, source, own)
		if err != nil {
			return err
		}
		for number := range offsets[source] {
			if err := commits[source][number].Err; err != nil {
				return fmt.Errorf("retryd: read the table of partition %d of %s: %w", number, source, err)
			}
			p := &pair{
				source: o.newPartition(client, topicPartition{source, number}),
				own:    o.newPartition(client, topicPartition{own, number}),
			}
			p.source.pair, p.own.pair = p, p
			o.resume(p, commits[source][number].Offset, offsets, starts)
			pairs = append(pairs, p)
		}
	}

	o.turn.Lock()
	defer o.turn.Unlock()
	o.pairs, o.split = pairs, split
	for _, p := range pairs {
		p.isSaved = p.table != nil && o.isRoomKnown
		o.partitions[p.source.topicPartition], o.partitions[p.own.topicPartition] = p.source, p.own
	}
	return nil
}

func dropUnpaired(these, those map[int32]kgo.Offset) (dropped int) {
	for number := range these {
		if _, ok := those[number]; !ok {
			delete(these, number)
			dropped++
		}
	}
	return dropped
}

// resume takes the table from the source's commit, and moves the own partition back to its position.
func (o *ordering) resume(p *pair, commit kadm.Offset, offsets startOffsets, starts kadm.ListedOffsets) {
	source, own, number := p.source.topic, p.own.topic, p.source.partition
	table, tablesOwn := parseTable(commit.Metadata, commit.At)
	p.source.position = offsets[source][number].EpochOffset()
	// This jump is seen here, since no further record may come to show it.
	if table != nil && (p.source.position.Offset != table.next || starts[source][number].Offset > table.next) {
		o.reportJump(p)
		table = nil
	}
	p.table = table

	if table != nil && tablesOwn < offsets[own][number].EpochOffset().Offset {
		offsets[own][number] = kgo.NewOffset().AtStart()
		if tablesOwn >= max(starts[own][number].Offset, 0) {
			offsets[own][number] = kgo.NewOffset().At(tablesOwn)
		}
	}
	p.own.position = offsets[own][number].EpochOffset()
	p.own.position.Offset = max(p.own.position.Offset, -1)
}

func (o *ordering) reportJump(p *pair) {
	o.log.Warn("retryd: the partition's offset jumped, so a new epoch starts: records that wait are handled in any order",
		"topic", p.source.topic, "partition", p.source.partition)
}

// mayRead tells whether the source's next record can be taken. It needs loop.turn.
func (o *ordering) mayRead(p *pair, record *kgo.Record) bool {
	if p.table.isJump(record.Offset, p.source.logStart) {
		if p.table != nil {
			o.reportJump(p)
		}
		p.table, p.isSaved = newTable(rand.Uint64(), record.Offset), false
		p.source.moveTo(offsetOf(record))
	}
	return p.isSaved
}

// noteFull needs loop.turn.
func (o *ordering) noteFull(p *pair, isFull bool) {
	if isFull && !p.isFull && time.Since(p.reportedFull) >= heldReportInterval {
		p.reportedFull = time.Now()
		o.log.Warn("retryd: the table of blocked keys is full, so the partition waits until one comes free",
			"topic", p.source.topic, "partition", p.source.partition, "keys", len(p.table.keys))
		o.emit(p.source.event(Blocked, nil))
	}
	p.isFull = isFull
}

// keepCommitting returns nil when ctx ends, or else an error that must end the loop.
func (o *ordering) keepCommitting(ctx context.Context) error {
	interval := o.client.OptValue(kgo.AutoCommitInterval).(time.Duration)
	for last := time.Now(); sleep(ctx, shortestCommitInterval); {
		o.committing.Lock()
		o.turn.Lock()
		var snapshots []*snapshot
		if time.Since(last) >= interval || slices.ContainsFunc(o.pairs, func(p *pair) bool { return p.table != nil && !p.isSaved }) {
			last, snapshots = time.Now(), toCommit(o.pairs)
		}
		o.turn.Unlock()
		err := o.commitSnapshots(o.client, snapshots)
		o.committing.Unlock()
		if err != nil {
			return err
		}
	}
	return nil
}

// giveUp commits what is safe, if the pairs are still this member's.
func (o *ordering) giveUp(client *kgo.Client, isOwner bool) {
	o.committing.Lock()
	defer o.committing.Unlock()
	var patience time.Duration
	if isOwner {
		patience = acknowledgeTimeout
	}
	o.release(o.owned(), patience)
	o.turn.Lock()
	snapshots := toCommit(o.pairs)
	o.pairs, o.split = nil, nil
	o.turn.Unlock()
	if isOwner {
		o.reportCommit(o.commitSnapshots(client, snapshots))
	}
}

func toCommit(pairs []*pair) (snapshots []*snapshot) {
	for _, p := range pairs {
		if s := p.toCommit(); s != nil {
			snapshots = append(snapshots, s)
		}
	}
	return snapshots
}

// commitSnapshots needs o.committing, which suffices to read the room. It fails only if there is too little.
func (o *ordering) commitSnapshots(client *kgo.Client, snapshots []*snapshot) error {
	if len(snapshots) == 0 {
		return nil
	}
	paddedBytes := 0
	if !o.isRoomKnown {
		paddedBytes = o.roomBytes - 1
	}
	err := sendCommit(client, snapshots, paddedBytes)

	o.turn.Lock()
	defer o.turn.Unlock()
	switch {
	case errors.Is(err, kerr.OffsetMetadataTooLarge):
		if o.roomBytes/2 < smallestRoomBytes {
			return fmt.Errorf("retryd: a commit has no room for the table of blocked keys: "+
				"raise the broker's offset.metadata.max.bytes to %d: %w", largestRoomBytes, err)
		}
		o.roomBytes, o.isRoomKnown = o.roomBytes/2, false
	case err != nil:
		o.reportCommit(err)
	default:
		for _, s := range snapshots {
			s.pair.committed = *s
			if s.table != nil {
				o.isRoomKnown = true
				s.pair.isSaved = s.table == s.pair.table
			}
		}
	}
	return nil
}

// sendCommit commits all the snapshots in one request.
func sendCommit(client *kgo.Client, snapshots []*snapshot, paddedBytes int) (err error) {
	offsets, texts := map[string]map[int32]kgo.EpochOffset{}, map[topicPartition]string{}
	add := func(p *partition, at kgo.EpochOffset, text string) {
		if offsets[p.topic] == nil {
			offsets[p.topic] = map[int32]kgo.EpochOffset{}
		}
		offsets[p.topic][p.partition], texts[p.topicPartition] = at, text
	}
	for _, s := range snapshots {
		if s.table != nil {
			add(s.pair.source, s.source, s.text+strings.Repeat(".", max(paddedBytes-len(s.text), 0)))
		}
		if s.own.Offset >= 0 {
			add(s.pair.own, s.own, "")
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), commitTimeout)
	defer cancel()
	ctx = kgo.PreCommitFnContext(ctx, func(request *kmsg.OffsetCommitRequest) error {
		for _, topic := range request.Topics {
			for i, p := range topic.Partitions {
				topic.Partitions[i].Metadata = new(texts[topicPartition{topic.Topic, p.Partition}])
			}
		}
		return nil
	})
	client.CommitOffsetsSync(ctx, offsets, func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, failure error) {
		err = commitError(response, failure)
	})
	return err
}

// keepMending asks for a new assignment while a pair is split, as after partitions were added to a source.
func (o *ordering) keepMending(ctx context.Context) error {
	for sleep(ctx, splitMendInterval) {
		o.turn.Lock()
		split := o.split
		o.turn.Unlock()
		for _, source := range split {
			o.log.Error("retryd: some partitions wait, since this member has a source partition or its own partition, but not both",
				"topic", source, "reason", o.matchPartitions(ctx, o.client, source))
		}
		if len(split) > 0 {
			o.client.ForceMetadataRefresh()
			o.client.ForceRebalance()
		}
	}
	return nil
}

// sleep returns false if ctx ends first.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}
