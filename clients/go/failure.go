package retryd

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"
)

// NeverRetry marks err as one that another attempt cannot help: the record becomes a dead letter.
// The mark survives further wrapping with %w. NeverRetry(nil) is nil.
func NeverRetry(err error) error {
	if err == nil {
		return nil
	}
	return &verdictError{err, verdict{never: true}}
}

// RetryAfter marks err as one to retry after this delay, in place of the policy's next one, which it
// uses up. A negative delay is 0. The mark survives further wrapping with %w. RetryAfter(d, nil) is nil.
func RetryAfter(delay time.Duration, err error) error {
	if err == nil {
		return nil
	}
	return &verdictError{err, verdict{delayMs: new(milliseconds(delay))}}
}

// The zero verdict is an ordinary retry.
type verdict struct {
	never      bool
	delayMs    *uint64
	dependency *string // The one that is unavailable.
}

type verdictError struct {
	error
	verdict verdict
}

func (e *verdictError) Unwrap() error { return e.error }

// A failure is what a wrapper needs to know of an error.
type failure struct {
	verdict
	typeName string
	message  string
}

func (r *Retrier) failureOf(err error) failure {
	if err == nil {
		return failure{}
	}
	f := failure{verdictOf(err, r.unavailable), TypeName(err), err.Error()}
	if f.verdict == (verdict{}) && r.classify != nil {
		f.verdict = verdictOf(r.classify(err), nil)
	}
	return f
}

func verdictOf(err error, unavailable []ErrorClass) verdict {
	if marked, ok := errors.AsType[*verdictError](err); ok {
		return marked.verdict
	}
	return verdict{dependency: dependencyOf(err, unavailable)}
}

// isUnavailable takes nil for a success.
func (f *failure) isUnavailable(dependency string) bool {
	return f != nil && f.dependency != nil && *f.dependency == dependency
}

var plainWrappers = []reflect.Type{
	reflect.TypeOf(fmt.Errorf("%w", errors.ErrUnsupported)),
	reflect.TypeFor[*verdictError](),
	reflect.TypeFor[*unavailableError](),
}

// TypeName returns the type that a failure is recorded with, or "" for nil. It looks through the marks
// and fmt.Errorf, whose own types say nothing about the cause.
func TypeName(err error) string {
	if err == nil {
		return ""
	}
	if slices.Contains(plainWrappers, reflect.TypeOf(err)) {
		if cause := errors.Unwrap(err); cause != nil {
			return TypeName(cause)
		}
	}
	return fmt.Sprintf("%T", err)
}
