package retryd

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A Handler processes one delivery. An error or a panic means that it failed.
type Handler func(ctx context.Context, d *Delivery) error

// Decoding returns a Handler that decodes each record and passes the result to handle.
// A record that decode fails on becomes a dead letter with its raw bytes. For a failure that may
// pass, such as a schema registry that is down, decode can return [RetryAfter].
func Decoding[T any](decode func(*kgo.Record) (T, error), handle func(context.Context, *Delivery, T) error) Handler {
	return func(ctx context.Context, d *Delivery) error {
		value, err := decode(d.Record)
		if err == nil {
			return handle(ctx, d, value)
		}
		if _, marked := errors.AsType[*verdictError](err); marked {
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
