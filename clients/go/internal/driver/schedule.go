package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	retryd "retryd.io/client"
)

func runScheduler(ctx context.Context, seeds kgo.Opt) error {
	scheduler, err := retryd.NewScheduler(retryd.Config{Prefix: *prefix}, seeds)
	if err != nil {
		return err
	}
	defer scheduler.Close()
	commands := bufio.NewScanner(os.Stdin)
	commands.Buffer(nil, 64<<20)
	for commands.Scan() {
		if err := obey(ctx, scheduler, commands.Text()); err != nil {
			log.Print(err)
			printLine(line{"event": "refused"})
		} else {
			printLine(line{"event": "done"})
		}
	}
	return commands.Err()
}

func obey(ctx context.Context, scheduler *retryd.Scheduler, command string) error {
	if id, ok := strings.CutPrefix(command, "cancel "); ok {
		return scheduler.Cancel(ctx, id)
	}
	words := strings.SplitN(command, " ", 4)
	if len(words) < 4 || words[0] != "schedule" {
		return fmt.Errorf("unknown command %q", command)
	}
	atMs, err := strconv.ParseInt(words[2], 10, 64)
	if err != nil {
		return err
	}
	id := words[1]
	if id == "-" {
		id = ""
	}
	return scheduler.Schedule(ctx, *topic, &kgo.Record{Key: []byte("k"), Value: []byte(words[3])}, time.UnixMilli(atMs), id)
}
