package retryd

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	receiptHeader   = "retryd-receipt"
	maxReceiptBytes = 512
)

// Receipt returns the record that tells the service what became of a delivery, or nil if it did not
// ask. cause is nil for a success. It is for a producer of your own, which needs [Partitioner].
// Send it once, before the wrapper, and let no commit wait for it.
func (r *Retrier) Receipt(d *Delivery, cause error) *kgo.Record {
	var f *failure
	if cause != nil && d.receipt != "" {
		f = new(r.failureOf(cause))
	}
	return r.settle(nil, d, callHandler, f, time.Now()).receipt
}

// receipt uses done only for a delivery that has an order.
func (r *Retrier) receipt(d *Delivery, f *failure, done int64) *kgo.Record {
	if d.receipt == "" || len(d.receipt) > maxReceiptBytes {
		return nil
	}
	parts := strings.SplitN(d.receipt, ":", 3)
	if len(parts) < 3 || !slices.ContainsFunc(r.tiers, func(t tier) bool { return t.topic == parts[0] }) {
		return nil
	}
	partition, err := strconv.ParseUint(parts[1], 10, 31)
	if err != nil {
		return nil
	}
	headers := []kgo.RecordHeader{{Key: receiptHeader, Value: []byte(d.receipt)}}
	if outage := d.base.Outage; outage != nil && f.isUnavailable(outage.Dependency) {
		headers = append(headers, kgo.RecordHeader{Key: "retryd-unavailable", Value: []byte(outage.Dependency)})
	}
	if d.base.Order != nil {
		headers = append(headers, kgo.RecordHeader{Key: "retryd-done", Value: strconv.AppendInt(nil, done, 10)})
	}
	return &kgo.Record{Topic: parts[0], Partition: int32(partition), Headers: headers}
}

// Partitioner sends a receipt to the partition that asked for it, and any other record where Java's
// client would. Give it to kgo.RecordPartitioner.
func Partitioner() kgo.Partitioner { return partitioner{kgo.StickyKeyPartitioner(nil)} }

type partitioner struct{ others kgo.Partitioner }

func (p partitioner) ForTopic(topic string) kgo.TopicPartitioner {
	return topicPartitioner{p.others.ForTopic(topic)}
}

type topicPartitioner struct{ others kgo.TopicPartitioner }

func (p topicPartitioner) RequiresConsistency(record *kgo.Record) bool {
	return isReceipt(record) || p.others.RequiresConsistency(record)
}

func (p topicPartitioner) Partition(record *kgo.Record, count int) int {
	if isReceipt(record) {
		return int(record.Partition)
	}
	return p.others.Partition(record, count)
}

func (p topicPartitioner) OnNewBatch() {
	p.others.(kgo.TopicPartitionerOnNewBatch).OnNewBatch()
}

func isReceipt(record *kgo.Record) bool {
	return record.Value == nil && len(record.Headers) > 0 && record.Headers[0].Key == receiptHeader
}
