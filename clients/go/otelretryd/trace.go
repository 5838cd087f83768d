// Package otelretryd makes an OpenTelemetry span for each attempt. It is a module of its own, so that
// the client library does not depend on OpenTelemetry.
package otelretryd

import (
	"context"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	retryd "retryd.io/client"
)

// Traced returns a handler that calls next within a span, in the trace that the record's headers name.
// It uses the global tracer provider and propagator.
func Traced(next retryd.Handler) retryd.Handler {
	tracer := otel.Tracer("retryd.io/client")
	return func(ctx context.Context, d *retryd.Delivery) error {
		headers := propagation.MapCarrier{}
		for _, header := range d.Record.Headers {
			headers[header.Key] = string(header.Value)
		}
		ctx, span := tracer.Start(otel.GetTextMapPropagator().Extract(ctx, headers), "process "+d.Topic,
			trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(attributes(d)...))

		errorType := "panic"
		// End would record a panic's value, which may quote the payload, if it were deferred itself.
		defer func() {
			if errorType != "" {
				span.SetStatus(codes.Error, "")
				span.SetAttributes(attribute.String("error.type", errorType))
			}
			span.End()
		}()
		err := next(ctx, d)
		errorType = retryd.TypeName(err)
		return err
	}
}

func attributes(d *retryd.Delivery) []attribute.KeyValue {
	var waited time.Duration
	if !d.FailedAt.IsZero() {
		waited = max(time.Since(d.FailedAt), 0)
	}
	return []attribute.KeyValue{
		attribute.String("messaging.system", "kafka"),
		attribute.String("messaging.operation.type", "process"),
		attribute.String("messaging.destination.name", d.Topic),
		attribute.String("messaging.consumer.group.name", d.Group),
		attribute.String("retryd.id", d.ID),
		attribute.Int("retryd.attempt", d.Attempt),
		attribute.Int("retryd.replays", d.Replays),
		attribute.Int64("retryd.waited_ms", waited.Milliseconds()),
	}
}
