package retryd

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"google.golang.org/protobuf/proto"

	"retryd.io/client/internal/retrypb"
)

const (
	firstTier = "retry-act-00h01m"
	patience  = time.Minute
)

var errBoom = errors.New("boom")

type textError string

func (e textError) Error() string { return string(e) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %#v, want %#v", got, want)
	}
}

func errorSays(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

func waitFor(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s", patience, what)
		}
	}
}

func patientContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func newRetrier(t *testing.T, config Config) *Retrier {
	t.Helper()
	r, err := New(config)
	check(t, err)
	return r
}

func decode(t *testing.T, value []byte) *retrypb.RetryWrapper {
	t.Helper()
	w := &retrypb.RetryWrapper{}
	check(t, proto.Unmarshal(value, w))
	return w
}

// A list collects what other goroutines report.
type list[T any] struct {
	mu    sync.Mutex
	items []T
}

func (l *list[T]) add(item T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.items = append(l.items, item)
}

func (l *list[T]) all() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.items
}

type logLines struct{ list[string] }

func (l *logLines) Write(line []byte) (int, error) {
	l.add(string(line))
	return len(line), nil
}

func (l *logLines) text() string { return strings.Join(l.all(), "") }

// A rig is an in-process broker, for injecting errors, and a Retrier whose reports it keeps.
// The broker has the service's topics, and "orders" with two partitions.
type rig struct {
	*Retrier
	t       *testing.T
	cluster *kfake.Cluster
	seeds   kgo.Opt
	events  list[Event]
	logs    logLines
}

func newRig(t *testing.T, policy *Policy) *rig {
	t.Parallel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1),
		kfake.SeedTopics(2, "orders"), kfake.SeedTopics(1, firstTier, "retry-dlq"))
	check(t, err)
	t.Cleanup(cluster.Close)
	r := &rig{t: t, cluster: cluster, seeds: kgo.SeedBrokers(cluster.ListenAddrs()...)}
	r.Retrier = newRetrier(t, Config{
		Group: "billing", Policy: policy, OnEvent: r.events.add, Logger: slog.New(slog.NewTextHandler(&r.logs, nil)),
	})
	return r
}

// refuse fails every write to the first tier until the handle is removed.
func (r *rig) refuse(err *kerr.Error) *kfake.FaultHandle {
	return r.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: firstTier, Err: err, Count: -1})
}

func (r *rig) eventsOf(kind EventKind) (events []Event) {
	for _, event := range r.events.all() {
		if event.Kind == kind {
			events = append(events, event)
		}
	}
	return events
}

func (r *rig) awaitEvents(kind EventKind, count int) []Event {
	r.t.Helper()
	waitFor(r.t, "events of the kind "+string(kind), func() bool { return len(r.eventsOf(kind)) >= count })
	return r.eventsOf(kind)
}

func (r *rig) written(topic string) int64 {
	return r.cluster.PartitionInfo(topic, 0).HighWatermark
}
