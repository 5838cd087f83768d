// Prints the CPU time of a record that succeeds, with the library or without.
//
// Usage: cost-go bare|library BROKERS TOPIC GROUP PREFIX COUNT
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"syscall"

	"github.com/twmb/franz-go/pkg/kgo"
	retryd "retryd.io/client"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func cpuNanoseconds() int64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		log.Fatal(err)
	}
	return usage.Utime.Nano() + usage.Stime.Nano()
}

func main() {
	mode, brokers, topic, group, prefix := os.Args[1], os.Args[2], os.Args[3], os.Args[4], os.Args[5]
	count := must(strconv.Atoi(os.Args[6]))
	var seen int
	var atHalf int64
	handle := func(*kgo.Record) {
		switch seen++; seen {
		case count / 2:
			atHalf = cpuNanoseconds()
		case count:
			fmt.Printf("{\"cpu_us\": %f}\n", float64(cpuNanoseconds()-atHalf)/1e3/float64(count-count/2))
			os.Exit(0)
		}
	}

	ctx := context.Background()
	opts := []kgo.Opt{kgo.SeedBrokers(brokers), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart())}
	if mode == "library" {
		policy := &retryd.Policy{Delays: retryd.Tiered().Delays, Destination: retryd.OriginalTopic}
		retrier := must(retryd.New(retryd.Config{Group: group, Policy: policy, Prefix: prefix}))
		log.Fatal(retrier.Run(ctx, []string{topic}, func(_ context.Context, d *retryd.Delivery) error {
			handle(d.Record)
			return nil
		}, opts...))
	}
	client := must(kgo.NewClient(append(opts, kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic))...))
	for {
		fetches := client.PollFetches(ctx)
		must(fetches, fetches.Err()).EachRecord(handle)
	}
}
