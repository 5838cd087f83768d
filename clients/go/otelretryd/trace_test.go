package otelretryd

import (
	"context"
	"fmt"
	"io/fs"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	retryd "retryd.io/client"
)

const traceID, parentID = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"

func TestEachAttemptIsASpanInTheRecordsTrace(t *testing.T) {
	spans := tracetest.NewSpanRecorder()
	otel.SetTracerProvider(sdk.NewTracerProvider(sdk.WithSpanProcessor(spans)))
	otel.SetTextMapPropagator(propagation.TraceContext{})
	retrier, err := retryd.New(retryd.Config{Group: "billing"})
	if err != nil {
		t.Fatal(err)
	}
	d, _ := retrier.Read(&kgo.Record{Topic: "orders", Headers: []kgo.RecordHeader{
		{Key: "traceparent", Value: []byte("00-" + traceID + "-" + parentID + "-01")},
	}})
	var inner []trace.SpanID
	handler := Traced(func(ctx context.Context, d *retryd.Delivery) error {
		inner = append(inner, trace.SpanContextFromContext(ctx).SpanID())
		switch d.Attempt {
		case 0:
			return retryd.Unavailable("disk", &fs.PathError{Path: "card number", Err: fs.ErrClosed})
		case 1:
			panic("card number")
		}
		return nil
	})

	for attempt, outcome := range []string{"Error *fs.PathError", "Error panic", "Unset "} {
		func() {
			defer func() { _ = recover() }()
			_ = handler(t.Context(), d)
		}()
		span := spans.Ended()[attempt]
		all := attribute.NewSet(span.Attributes()...)
		value := func(key attribute.Key) attribute.Value { found, _ := all.Value(key); return found }
		got := fmt.Sprintln(span.Name(), span.SpanKind(), span.Parent().TraceID(), span.Parent().SpanID(), span.SpanContext().SpanID(),
			value("messaging.consumer.group.name").AsString(), value("retryd.attempt").AsInt64(), value("retryd.waited_ms").AsInt64()/3_600_000,
			len(span.Events()), span.Status().Code.String()+span.Status().Description, value("error.type").AsString())
		want := fmt.Sprintln("process orders consumer", traceID, parentID, inner[attempt], "billing", attempt, min(attempt, 1), 0, outcome)
		if got != want {
			t.Errorf("got  %swant %s", got, want)
		}
		d.Attempt, d.FailedAt = d.Attempt+1, time.Now().Add(-time.Hour)
	}
}
