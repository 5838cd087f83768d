package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"net"
	"strings"

	retryd "retryd.io/client"
)

// A listedError is of the class that the driver lists as unavailable.
type listedError struct{}

func (listedError) Error() string { return "boom" }

// asking returns a handler that does what the server at address says.
func asking(address string) (retryd.Handler, error) {
	server, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	answers := bufio.NewScanner(server)
	return func(_ context.Context, d *retryd.Delivery) error {
		if _, err := fmt.Fprintf(server, "%d %d %s\n", d.Attempt, d.Replays, d.Record.Value); err != nil || !answers.Scan() {
			log.Fatalf("--ask: the connection to %s broke", address)
		}
		switch answer, name, _ := strings.Cut(answers.Text(), " "); answer {
		case "ok":
			return nil
		case "never":
			return retryd.NeverRetry(errBoom)
		case "unavailable":
			return retryd.Unavailable(name, errBoom)
		case "listed":
			return fmt.Errorf("save: %w", listedError{})
		}
		return errBoom
	}, nil
}
