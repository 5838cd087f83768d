package retryd

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A partition is the loop's state of one partition, from its first record until it is revoked.
// It marks for commit the offset below which every record is handled or safely wrapped.
// Under order it lasts from its assignment, and its pair is committed instead.
type partition struct {
	topicPartition
	client *kgo.Client
	owned  context.Context // Ends when the partition is given up.
	giveUp context.CancelFunc
	pair   *pair // Nil without order.

	// Guarded by loop.turn.
	unread   []*kgo.Record
	logStart int64 // As of the last fetch.
	paused   bool

	mu       watched
	position kgo.EpochOffset // Just past the last record that the handler is done with.
	failed   []*failedRecord // In order. The first is unacknowledged.
	holds    int             // How many of them could not be published.
	wrappers int             // How many were ever among them.
}

// A failedRecord keeps the commit from passing a record until its wrapper is acknowledged.
type failedRecord struct {
	partition      *partition
	at             kgo.EpochOffset
	isHeld, isDone bool
}

func offsetOf(record *kgo.Record) kgo.EpochOffset {
	return kgo.EpochOffset{Epoch: record.LeaderEpoch, Offset: record.Offset}
}

// fail notes a record whose wrapper is about to be sent. Call it before moving past the record.
func (p *partition) fail(at kgo.EpochOffset) *failedRecord {
	p.mu.Lock()
	defer p.mu.Unlock()
	f := &failedRecord{partition: p, at: at}
	p.failed = append(p.failed, f)
	p.wrappers++
	return f
}

func (p *partition) moveTo(position kgo.EpochOffset) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.position = position
	p.mark()
}

// mark needs p.mu.
func (p *partition) mark() {
	if p.pair != nil || p.owned.Err() != nil {
		return
	}
	safe := p.position
	if len(p.failed) > 0 {
		safe = p.failed[0].at
	}
	p.client.MarkCommitOffsets(map[string]map[int32]kgo.EpochOffset{p.topic: {p.partition: safe}})
}

func (p *partition) progress() (position kgo.EpochOffset, wrappers int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.position, p.wrappers
}

// hasAcknowledged tells whether the broker has the first so many wrappers.
func (p *partition) hasAcknowledged(wrappers int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.wrappers-len(p.failed) >= wrappers
}

func (p *partition) isHeld() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.holds > 0
}

// setPaused stops or resumes fetching.
func (p *partition) setPaused(paused bool) {
	if paused == p.paused {
		return
	}
	p.paused = paused
	if only := map[string][]int32{p.topic: {p.partition}}; paused {
		p.client.PauseFetchPartitions(only)
	} else {
		p.client.ResumeFetchPartitions(only)
	}
}

// release waits for acknowledgements until ctx ends, and then gives the partition up.
// It reports whether all of them came.
func (p *partition) release(ctx context.Context) bool {
	p.setPaused(false) // A pause would outlive the assignment.
	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.giveUp()
	return p.mu.await(ctx, func() bool { return len(p.failed) == 0 }) == nil
}

func (f *failedRecord) held() {
	p := f.partition
	p.mu.Lock()
	defer p.mu.Unlock()
	if !f.isHeld {
		f.isHeld = true
		p.holds++
	}
}

func (f *failedRecord) acknowledged() {
	p := f.partition
	p.mu.Lock()
	defer p.mu.Unlock()
	f.isDone = true
	if f.isHeld {
		p.holds--
	}
	for len(p.failed) > 0 && p.failed[0].isDone {
		p.failed = p.failed[1:]
	}
	p.mark()
	p.mu.notify()
}
