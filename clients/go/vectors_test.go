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
	Record struct {
		vectorDelivery
		Key, Value []byte
		Headers    vectorHeaders
	}
	Error struct {
		Type, Verdict string
		Message       []byte
		AfterMs       int64 `json:"after_ms"`
	}
	Skip     bool
	Delivery vectorDelivery
	Publish  struct {
		Topic        string
		Key, Wrapper []byte
		Headers      vectorHeaders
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
	d, ours := r.Read(&kgo.Record{
		Topic: v.Record.Topic, Partition: v.Record.Partition, Offset: v.Record.Offset,
		Timestamp: time.UnixMilli(v.Record.TimestampMs),
		Key:       v.Record.Key, Value: v.Record.Value, Headers: v.Record.Headers.headers(),
	})
	equal(t, ours, !v.Skip)
	if v.Skip {
		return
	}
	timestampMs := int64(-1)
	if !d.Timestamp.IsZero() {
		timestampMs = d.Timestamp.UnixMilli()
	}
	equal(t, vectorDelivery{d.ID, d.Attempt, d.Replays, d.RequestID, d.Topic, d.Partition, d.Offset, timestampMs}, v.Delivery)

	var cause error = textError(v.Error.Message)
	switch v.Error.Verdict {
	case "never":
		cause = NeverRetry(cause)
	case "after":
		cause = RetryAfter(ms(v.Error.AfterMs), cause)
	}
	f := r.failureOf(cause)
	f.typeName = v.Error.Type
	record, err := r.encode(r.nextWrapper(d, f, time.UnixMilli(v.NowMs)))
	check(t, err)
	equal(t, record.Topic, v.Publish.Topic)
	equal(t, record.Key, v.Publish.Key)
	equal(t, record.Headers, v.Publish.Headers.headers())
	if !bytes.Equal(record.Value, v.Publish.Wrapper) {
		t.Fatalf("got  %v\nwant %v", decode(t, record.Value), decode(t, v.Publish.Wrapper))
	}
}
