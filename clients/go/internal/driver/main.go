// The driver runs the library's consumer loop for the scenarios that every language shares.
// It prints one JSON line for each event.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"math"
	"net"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	retryd "retryd.io/client"
)

var (
	brokers     = flag.String("brokers", "", "the brokers, separated by commas")
	topic       = flag.String("topic", "", "the topic to read")
	group       = flag.String("group", "", "the consumer group")
	prefix      = flag.String("prefix", "", "the prefix of the service's topics")
	policyName  = flag.String("policy", "tiered", "tiered, exponential or MS,MS,...")
	destination = flag.String("destination", "", "original or own")
	rule        = flag.String("fail", "never", "never, always, below:N or file:PATH")
	latest      = flag.Bool("latest", false, "start at the latest offset")
	halt        = flag.Bool("halt", false, `exit abruptly on a value that starts with "halt"`)
	ordered     = flag.Bool("ordered", false, "keep order within a key")
	onDead      = flag.String("on-dead", "block", "block or skip")
	patienceMs  = flag.Int("patience", -1, "the patience in ms")
	askAddress  = flag.String("ask", "", "the HOST:PORT of a server that decides each call")
	quiet       = flag.Bool("quiet", false, "print only ready, held and blocked")
	sessionMs   = flag.Int("session-ms", 0, "the session's timeout")
	maxPollMs   = flag.Int("max-poll-ms", 60_000, "the timeout of a rebalance")
	schedule    = flag.Bool("schedule", false, "schedule and cancel as stdin says")

	errBoom = errors.New("boom")
	met     = map[string]bool{} // The values that the deserializer has failed on once.
	stdout  = log.New(os.Stdout, "", 0)
)

type line = map[string]any

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	seeds := kgo.SeedBrokers(strings.Split(*brokers, ",")...)
	if *schedule {
		return runScheduler(ctx, seeds)
	}
	config, err := parseConfig()
	if err != nil {
		return err
	}
	fails, err := parseRule()
	if err != nil {
		return err
	}
	retrier, err := retryd.New(config)
	if err != nil {
		return err
	}
	admin, err := kadm.NewOptClient(seeds)
	if err != nil {
		return err
	}
	defer admin.Close()

	start := kgo.NewOffset().AtStart()
	if *latest {
		start = kgo.NewOffset().AtEnd()
	}
	handler := retryd.Decoding(decode, func(_ context.Context, d *retryd.Delivery, value string) error {
		err := outcome(d, value, fails)
		printHandled(d, err == nil)
		if *halt && strings.HasPrefix(value, "halt") {
			os.Exit(137)
		}
		return err
	})
	if *askAddress != "" {
		if handler, err = asking(*askAddress); err != nil {
			return err
		}
	}
	session, heartbeat := 6*time.Second, time.Second
	if *sessionMs > 0 {
		session, heartbeat = milliseconds(*sessionMs), milliseconds(*sessionMs/3)
	}
	return retrier.Run(ctx, []string{*topic}, handler, seeds,
		kgo.SessionTimeout(session),
		kgo.HeartbeatInterval(heartbeat),
		kgo.RebalanceTimeout(milliseconds(*maxPollMs)),
		kgo.ConsumeResetOffset(start),
		kgo.AdjustFetchOffsetsFn(announceReady(admin)))
}

type offsets = map[string]map[int32]kgo.Offset

// announceReady fixes where "latest" is, so that all that a test writes afterwards is read.
func announceReady(admin *kadm.Client) func(context.Context, offsets) (offsets, error) {
	ready := sync.OnceFunc(func() { printLine(line{"event": "ready"}) })
	return func(ctx context.Context, assigned offsets) (offsets, error) {
		for topic, partitions := range assigned {
			for partition, offset := range partitions {
				if offset != kgo.NewOffset().AtEnd() {
					continue
				}
				ends, err := admin.ListEndOffsets(ctx, topic)
				if err = errors.Join(err, ends.Error()); err != nil {
					return nil, err
				}
				partitions[partition] = kgo.NewOffset().At(ends[topic][partition].Offset)
			}
		}
		ready()
		return assigned, nil
	}
}

func milliseconds(count int) time.Duration { return time.Duration(count) * time.Millisecond }

func parseConfig() (config retryd.Config, err error) {
	config = retryd.Config{
		Group: *group, Prefix: *prefix, Ordered: *ordered, OnEvent: printEvent,
		Unavailable: []retryd.ErrorClass{retryd.ErrorType[listedError]("")},
	}
	if *patienceMs >= 0 {
		config.Patience = cmp.Or(milliseconds(*patienceMs), -1)
	}
	var isKnown bool
	if config.OnDead, isKnown = map[string]retryd.OnDead{"block": retryd.Block, "skip": retryd.Skip}[*onDead]; !isKnown {
		return config, fmt.Errorf("--on-dead: unknown value %q", *onDead)
	}
	config.Policy, err = parsePolicy()
	return config, err
}

func parsePolicy() (*retryd.Policy, error) {
	policy := &retryd.Policy{}
	switch *policyName {
	case "tiered":
		policy = retryd.Tiered()
	case "exponential":
		policy = retryd.Exponential()
	case "":
	default:
		for ms := range strings.SplitSeq(*policyName, ",") {
			delay, err := time.ParseDuration(ms + "ms")
			if err != nil {
				return nil, fmt.Errorf("--policy: %w", err)
			}
			policy.Delays = append(policy.Delays, delay)
		}
	}
	switch *destination {
	case "original":
		policy.Destination = retryd.OriginalTopic
	case "own":
		policy.Destination = retryd.OwnTopic
	case "":
	default:
		return nil, fmt.Errorf("--destination: unknown value %q", *destination)
	}
	return policy, nil
}

type failRule func(attempt int, value string) bool

func parseRule() (failRule, error) {
	below := func(limit int) failRule {
		return func(attempt int, _ string) bool { return attempt < limit }
	}
	switch name, argument, _ := strings.Cut(*rule, ":"); name {
	case "never":
		return below(0), nil
	case "always":
		return below(math.MaxInt), nil
	case "below":
		limit, err := strconv.Atoi(argument)
		return below(limit), err
	case "file":
		return func(_ int, value string) bool {
			_, err := os.Stat(argument)
			return err == nil && strings.HasPrefix(value, "db")
		}, nil
	}
	return nil, fmt.Errorf("--fail: unknown rule %q", *rule)
}

func decode(record *kgo.Record) (string, error) {
	value := string(record.Value)
	if strings.HasPrefix(value, "undecodable") {
		return "", json.Unmarshal(record.Value, new(any))
	}
	if strings.HasPrefix(value, "unreachable") && !met[value] {
		met[value] = true
		return "", fmt.Errorf("fetch the schema: %w", &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED})
	}
	return value, nil
}

func outcome(d *retryd.Delivery, value string, fails failRule) error {
	var afterMs int64
	if _, err := fmt.Sscanf(value, "after:%d", &afterMs); err == nil {
		if d.Attempt > 0 {
			return nil
		}
		return retryd.RetryAfter(time.Duration(afterMs)*time.Millisecond, errBoom)
	}
	switch {
	case strings.HasPrefix(value, "fatal"):
		return retryd.NeverRetry(errBoom)
	case fails(d.Attempt, value):
		return errBoom
	}
	return nil
}

func printHandled(d *retryd.Delivery, ok bool) {
	printLine(line{
		"event": "handled", "ok": ok, "id": d.ID, "attempt": d.Attempt, "replays": d.Replays,
		"request_id": d.RequestID, "topic": d.Topic, "offset": d.Offset,
		"timestamp_ms": max(d.Timestamp.UnixMilli(), -1),
		"record_topic": d.Record.Topic, "key": d.Record.Key, "value": d.Record.Value,
	})
}

func printEvent(event retryd.Event) {
	switch event.Kind {
	case retryd.Handled:
	case retryd.Held:
		printLine(line{"event": event.Kind, "reason": event.Err.Error()})
	default:
		printLine(line{"event": event.Kind})
	}
}

func printLine(fields line) {
	if event := fields["event"]; *quiet && event != "ready" && event != retryd.Held && event != retryd.Blocked {
		return
	}
	text, err := json.Marshal(fields)
	if err != nil {
		log.Fatal(err)
	}
	stdout.Print(string(text))
}
