package retryd

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

type vectorPolicy struct {
	DelaysMs    []int64 `json:"delays_ms"`
	Destination string
}

func (v vectorPolicy) policy() *Policy {
	destinations := map[string]Destination{"original": OriginalTopic, "own": OwnTopic}
	return &Policy{Delays: durations(v.DelaysMs), Destination: destinations[v.Destination]}
}

type vectorHeaders []struct{ Name, Value []byte }

func (v vectorHeaders) headers() (headers []kgo.RecordHeader) {
	for _, header := range v {
		headers = append(headers, kgo.RecordHeader{Key: string(header.Name), Value: header.Value})
	}
	return headers
}

type vectorDelivery struct {
	ID               string
	Attempt, Replays int
	RequestID        string `json:"request_id"`
	Topic            string
	Partition        int32
	Offset           int64
	TimestampMs      int64 `json:"timestamp_ms"`
}

type vectorCase struct {
	Name, Group, Prefix string
	NowMs               int64  `json:"now_ms"`
	RequestIDHeader     string `json:"request_id_header"`
	Policy              vectorPolicy
	Tiers               []struct {
		DelayMs int64 `json:"delay_ms"`
		Topic   string
	}
	Record   vectorRecord
	Error    vectorError
	Skip     bool
	Delivery vectorDelivery
	Publish  vectorPublish
}

type vectorRecord struct {
	vectorDelivery
	Key, Value []byte
	Headers    vectorHeaders
}

func (v vectorRecord) record() *kgo.Record {
	return &kgo.Record{
		Topic: v.Topic, Partition: v.Partition, Offset: v.Offset, Timestamp: time.UnixMilli(v.TimestampMs),
		Key: v.Key, Value: v.Value, Headers: v.Headers.headers(),
	}
}

type vectorError struct {
	Type, Verdict, Dependency string
	Message                   []byte
	AfterMs                   int64 `json:"after_ms"`
}

func (v *vectorError) failure(r *Retrier) *failure {
	if v == nil {
		return nil
	}
	var cause error = textError(v.Message)
	switch v.Verdict {
	case "never":
		cause = NeverRetry(cause)
	case "after":
		cause = RetryAfter(ms(v.AfterMs), cause)
	case "unavailable":
		cause = Unavailable(v.Dependency, cause)
	}
	f := r.failureOf(cause)
	f.typeName = v.Type
	return &f
}

type vectorPublish struct {
	Topic        string
	Key, Wrapper []byte
	Headers      vectorHeaders
}

func (v vectorPublish) expect(t *testing.T, record *kgo.Record) {
	t.Helper()
	equal(t, record.Topic, v.Topic)
	equal(t, record.Key, v.Key)
	equal(t, record.Headers, v.Headers.headers())
	if !bytes.Equal(record.Value, v.Wrapper) {
		t.Fatalf("got  %v\nwant %v", decode(t, record.Value), decode(t, v.Wrapper))
	}
}

type vectorFile struct {
	Backoffs []struct {
		Name      string
		InitialMs int64 `json:"initial_ms"`
		CapMs     int64 `json:"cap_ms"`
		Factor    float64
		Count     int
		DelaysMs  []int64 `json:"delays_ms"`
	}
	Policies map[string]vectorPolicy
	Cases    []vectorCase
}

func loadVectors(t *testing.T) (vectors vectorFile) {
	text, err := os.ReadFile("../vectors.json")
	check(t, err)
	check(t, json.Unmarshal(text, &vectors))
	if len(vectors.Cases) == 0 || len(vectors.Backoffs) == 0 {
		t.Fatal("the vectors are empty")
	}
	return vectors
}

func ms(count int64) time.Duration { return time.Duration(count) * time.Millisecond }

func durations(counts []int64) (delays []time.Duration) {
	for _, count := range counts {
		delays = append(delays, ms(count))
	}
	return delays
}

func TestBackoffsMatchTheVectors(t *testing.T) {
	for _, v := range loadVectors(t).Backoffs {
		delays, err := Backoff(ms(v.InitialMs), v.Factor, ms(v.CapMs), v.Count)
		if err != nil || !slices.Equal(delays, durations(v.DelaysMs)) {
			t.Errorf("%s: got %v, %v", v.Name, delays, err)
		}
	}
}

func TestNamedPoliciesMatchTheVectors(t *testing.T) {
	policies := loadVectors(t).Policies
	equal(t, Tiered(), policies["tiered"].policy())
	equal(t, Exponential(), policies["exponential"].policy())
}

func TestWrappersMatchTheVectors(t *testing.T) {
	for _, v := range loadVectors(t).Cases {
		t.Run(v.Name, v.run)
	}
}

func (v vectorCase) run(t *testing.T) {
	config := Config{Group: v.Group, Policy: v.Policy.policy(), Prefix: v.Prefix, RequestIDHeader: v.RequestIDHeader}
	if v.Tiers != nil {
		config.Tiers = map[time.Duration]string{}
		for _, tier := range v.Tiers {
			config.Tiers[ms(tier.DelayMs)] = tier.Topic
		}
	}
	r := newRetrier(t, config)
	d, ours := r.Read(v.Record.record())
	equal(t, ours, !v.Skip)
	if v.Skip {
		return
	}
	timestampMs := int64(-1)
	if !d.Timestamp.IsZero() {
		timestampMs = d.Timestamp.UnixMilli()
	}
	equal(t, vectorDelivery{d.ID, d.Attempt, d.Replays, d.RequestID, d.Topic, d.Partition, d.Offset, timestampMs}, v.Delivery)

	record, err := r.encode(r.nextWrapper(d, *v.Error.failure(r), time.UnixMilli(v.NowMs)))
	check(t, err)
	v.Publish.expect(t, record)
}
