package retryd

import (
	"context"
	"fmt"
	"runtime/debug"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A Handler processes one delivery. An error or a panic means that it failed.
type Handler func(ctx context.Context, d *Delivery) error

// Decoding returns a Handler that decodes each record and passes the result to handle.
//
// A record becomes a dead letter at once if decode's error plainly says that its bytes are bad, as
// the syntax errors of JSON, XML and Protobuf do, or is marked by [NeverRetry]. Any other error is
// retried, since it may come from a schema registry that is away.
func Decoding[T any](decode func(*kgo.Record) (T, error), handle func(context.Context, *Delivery, T) error) Handler {
	return func(ctx context.Context, d *Delivery) error {
		raw := d.Record.Value
		value, err := decode(d.Record)
		if err == nil {
			return handle(ctx, d, value)
		}
		if verdictOf(err, nil) != (verdict{}) || !isUnreadable(err, raw) {
			return err
		}
		return NeverRetry(err)
	}
}

// call returns nil on success. It keeps a panic over one record, in the handler, in its error's
// methods or in Classify, from stopping the consumer at that record on every start.
func (r *Retrier) call(ctx context.Context, handler Handler, d *Delivery) (f *failure) {
	defer func() {
		if value := recover(); value != nil {
			r.log.With(logIDs(d.ID, d.RequestID)...).
				Error("retryd: the handler panicked", "stack", string(debug.Stack()))
			f = &failure{typeName: "panic", message: fmt.Sprint(value)}
		}
	}()
	if err := handler(d.Context(ctx), d); err != nil {
		return new(r.failureOf(err))
	}
	return nil
}
