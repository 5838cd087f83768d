package retryd

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/protobuf/proto"

	"retryd.io/client/internal/retrypb"
)

const (
	headerPrefix      = "retryd-"
	stateHeader       = "retryd-state"
	maxRequestIDBytes = 256
)

// A Delivery is one attempt at a record. Only [Retrier.Read] makes one. Changing its fields or its
// record does not change what is retried.
type Delivery struct {
	// Record is the record as read. For the handler of [Retrier.Run], a retry from the group's own
	// topic has the original's topic, partition, offset and timestamp.
	Record *kgo.Record

	// ID names the record for this group across all its attempts.
	ID string
	// Group is the group that reads it.
	Group string
	// Attempt is 0 for a new record or a replay, and then counts the retries.
	Attempt int
	// Replays is how often an operator has replayed the record.
	Replays int
	// RequestID is empty when the record has none.
	RequestID string

	// Where and when the record was first read. An unknown Partition or Offset is -1, and an
	// unknown Timestamp is zero.
	Topic     string
	Partition int32
	Offset    int64
	Timestamp time.Time

	// FailedAt is when the attempt before this one failed. It is zero if there was none.
	FailedAt time.Time

	base           *retrypb.RetryWrapper // What a failure builds on. It shares no memory with Record.
	readFrom       topicPartition
	readOffset     int64
	isFromOwnTopic bool
	receipt        string // The header that asks for one.
}

type topicPartition struct {
	topic     string
	partition int32
}

// Read tells what attempt a record is. It returns false for one that the caller must skip, such as
// another group's retry. Call it before anything changes the record.
func (r *Retrier) Read(record *kgo.Record) (*Delivery, bool) {
	if d := r.read(record); d != nil && !d.base.Order.GetIsMarker() {
		return d, true
	}
	return nil, false
}

// read returns nil for another group's retry.
func (r *Retrier) read(record *kgo.Record) *Delivery {
	state := honouredState(record)
	if group := state.GetGroup(); group != "" && group != r.group {
		r.emit(Event{Kind: Skipped, Topic: record.Topic, Partition: record.Partition})
		return nil
	}

	base := state
	if state.GetGroup() == "" {
		base = r.freshWrapper(record)
	}
	var receipt string
	if state == nil {
		state = base
	} else {
		receipt = string(lastHeader(record, receiptHeader))
	}
	d := &Delivery{
		Record:         record,
		ID:             state.Id,
		Group:          r.group,
		Attempt:        int(state.Attempt),
		Replays:        int(state.Replays),
		RequestID:      state.RequestId,
		Topic:          state.Original.Topic,
		Partition:      valueOr(state.Original.Partition, -1),
		Offset:         valueOr(state.Original.Offset, -1),
		base:           base,
		readFrom:       topicPartition{record.Topic, record.Partition},
		readOffset:     record.Offset,
		isFromOwnTopic: strings.HasSuffix(record.Topic, r.ownSuffix),
		receipt:        receipt,
	}
	if last := lastFailure(base); last != nil {
		d.FailedAt = time.UnixMilli(last.AtMs)
	}
	if base.Attempt == 0 {
		base.Outage = nil
	}
	if ms := state.Original.TimestampMs; ms != nil {
		d.Timestamp = time.UnixMilli(*ms)
	}
	base.PayloadCrc32 = nil
	base.DeadReason = retrypb.DeadReason_DEAD_REASON_UNSPECIFIED
	copyPayload(base.Original, record)
	return d
}

// showOriginal is only for a caller that does the committing, which needs the record as read.
func (d *Delivery) showOriginal() {
	if d.isFromOwnTopic && d.readFrom.topic != d.Topic {
		record := *d.Record
		record.Topic, record.Partition, record.Offset = d.Topic, d.Partition, d.Offset
		record.Timestamp, record.LeaderEpoch = d.Timestamp, -1
		d.Record = &record
	}
}

// honouredState returns nil for a new record, also when a redelivery's headers were copied onto it.
func honouredState(record *kgo.Record) *retrypb.RetryWrapper {
	text := lastHeader(record, stateHeader)
	if len(text) == 0 {
		return nil
	}
	encoded, err := base64.StdEncoding.AppendDecode(nil, text)
	state := &retrypb.RetryWrapper{}
	if err != nil || proto.Unmarshal(encoded, state) != nil {
		return nil
	}
	if state.Original == nil {
		state.Original = &retrypb.Record{}
	}
	target := state.TargetTopic
	if target == "" {
		target = state.Original.Topic
	}
	checksum := crc32.Update(crc32.ChecksumIEEE(record.Key), crc32.IEEETable, record.Value)
	if target != record.Topic || state.PayloadCrc32 == nil || *state.PayloadCrc32 != checksum {
		return nil
	}
	return state
}

func (r *Retrier) freshWrapper(record *kgo.Record) *retrypb.RetryWrapper {
	original := &retrypb.Record{
		Topic:     record.Topic,
		Partition: new(record.Partition),
		Offset:    new(record.Offset),
	}
	if ms := record.Timestamp.UnixMilli(); ms >= 0 {
		original.TimestampMs = &ms
	}
	requestID := lastNonEmpty(record.Headers, r.requestIDHeader)
	if requestID == "" {
		requestID = lastNonEmpty(record.Headers, "traceparent")
	}
	return &retrypb.RetryWrapper{
		Original: original,
		Id: fmt.Sprintf("%s:%d:%d:%d:%s",
			record.Topic, record.Partition, record.Offset, valueOr(original.TimestampMs, -1), r.group),
		Group:     r.group,
		RequestId: cleanText(requestID, maxRequestIDBytes),
	}
}

func copyPayload(original *retrypb.Record, record *kgo.Record) {
	original.Key = bytes.Clone(record.Key)
	original.Value = bytes.Clone(record.Value)
	original.Headers = nil
	for _, header := range record.Headers {
		if !strings.HasPrefix(header.Key, headerPrefix) {
			original.Headers = append(original.Headers,
				&retrypb.Header{Name: []byte(header.Key), Value: bytes.Clone(header.Value)})
		}
	}
}

func lastHeader(record *kgo.Record, name string) []byte {
	for _, header := range slices.Backward(record.Headers) {
		if header.Key == name {
			return header.Value
		}
	}
	return nil
}

func lastNonEmpty(headers []kgo.RecordHeader, name string) string {
	for _, header := range slices.Backward(headers) {
		// Equal lengths keep letters such as the Kelvin sign from matching an ASCII name.
		if len(header.Value) > 0 && len(header.Key) == len(name) && strings.EqualFold(header.Key, name) {
			return string(header.Value)
		}
	}
	return ""
}

func valueOr[T any](optional *T, absent T) T {
	if optional == nil {
		return absent
	}
	return *optional
}
