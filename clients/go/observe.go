package retryd

import (
	"context"
	"log/slog"
)

// EventKind says what an [Event] reports. Its text suits a metric's label.
type EventKind string

const (
	// Handled means that the handler of [Retrier.Run] succeeded.
	Handled EventKind = "handled"
	// Skipped means that the record was another group's retry.
	Skipped EventKind = "skipped"
	// Retried means that the broker acknowledged a wrapper on a retry topic.
	Retried EventKind = "retried"
	// WasUnavailable takes the place of Retried for a wrapper that took no option.
	WasUnavailable EventKind = "unavailable"
	// Followed means that the broker acknowledged a record that waits behind another of its key.
	Followed EventKind = "followed"
	// Blocked means that the table of blocked keys is full, so the partition waits. It is reported at
	// most once a second for each partition.
	Blocked EventKind = "blocked"
	// Dead means that the broker acknowledged a dead letter.
	Dead EventKind = "dead"
	// Held means that a wrapper could not be published and will be sent again. It is reported at
	// most once a second for each partition.
	Held EventKind = "held"
)

// An Event is what [Config.OnEvent] receives.
type Event struct {
	Kind EventKind
	// Where the record was read.
	Topic     string
	Partition int32
	// Err says why, for [Held].
	Err error
}

func (r *Retrier) emit(event Event) {
	if r.onEvent == nil {
		return
	}
	r.eventMu.Lock()
	defer r.eventMu.Unlock()
	r.onEvent(event)
}

func (from topicPartition) event(kind EventKind, err error) Event {
	return Event{Kind: kind, Topic: from.topic, Partition: from.partition, Err: err}
}

type logIDsKey struct{}

func logIDs(id, requestID string) []any {
	if requestID == "" {
		return []any{slog.String("retryd_id", id)}
	}
	return []any{slog.String("retryd_id", id), slog.String("request_id", requestID)}
}

// Context returns a child of ctx that gives the delivery's ids to [LogHandler].
// The handler of [Retrier.Run] is called with one.
func (d *Delivery) Context(ctx context.Context) context.Context {
	return context.WithValue(ctx, logIDsKey{}, logIDs(d.ID, d.RequestID))
}

// LogHandler returns a handler that adds retryd_id and request_id to whatever is logged with a
// delivery's context, as by slog.InfoContext(ctx, ...), and passes it on to next.
func LogHandler(next slog.Handler) slog.Handler {
	return logHandler{next}
}

type logHandler struct{ slog.Handler }

func (h logHandler) Handle(ctx context.Context, record slog.Record) error {
	if ids, ok := ctx.Value(logIDsKey{}).([]any); ok {
		record = record.Clone()
		record.Add(ids...)
	}
	return h.Handler.Handle(ctx, record)
}

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return logHandler{h.Handler.WithAttrs(attrs)}
}

func (h logHandler) WithGroup(name string) slog.Handler {
	return logHandler{h.Handler.WithGroup(name)}
}
