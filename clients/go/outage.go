package retryd

import (
	"time"

	"retryd.io/client/internal/retrypb"
)

const (
	defaultPatience    = 24 * time.Hour
	maxDependencyBytes = 128
	firstOutageDelayMs = 1000
	lastOutageDelayMs  = 30_000
)

// Unavailable marks err as saying that something the handler needs is down. The record spends no
// attempt, and returns once the dependency answers again. An empty name says that no record can
// succeed, so [Retrier.Run] slows down too. The mark survives further wrapping with %w.
// Unavailable(name, nil) is nil.
func Unavailable(dependency string, err error) error {
	if err == nil {
		return nil
	}
	return &unavailableError{err, dependency}
}

type unavailableError struct {
	error
	dependency string
}

func (e *unavailableError) Unwrap() error { return e.error }

// An ErrorClass is a kind of error for [Config.Unavailable]. [ErrorType] and [ErrorValue] make one.
type ErrorClass struct {
	matches    func(error) bool // Does not look at causes.
	dependency string
}

// ErrorType says that an error of the type E means that the dependency, which may be empty, is down.
func ErrorType[E error](dependency string) ErrorClass {
	return ErrorClass{func(err error) bool { _, ok := err.(E); return ok }, dependency}
}

// ErrorValue says that target means that the dependency, which may be empty, is down.
func ErrorValue(dependency string, target error) ErrorClass {
	return ErrorClass{func(err error) bool {
		own, ok := err.(interface{ Is(error) bool })
		return err == target || ok && own.Is(target)
	}, dependency}
}

// dependencyOf returns the name from the outermost error that is marked or of a class, or else nil.
func dependencyOf(err error, classes []ErrorClass) *string {
	if marked, ok := err.(*unavailableError); ok {
		return new(cleanText(marked.dependency, maxDependencyBytes))
	}
	for _, class := range classes {
		if err != nil && class.matches(err) {
			return new(cleanText(class.dependency, maxDependencyBytes))
		}
	}
	switch err := err.(type) {
	case interface{ Unwrap() error }:
		return dependencyOf(err.Unwrap(), classes)
	case interface{ Unwrap() []error }:
		for _, cause := range err.Unwrap() {
			if dependency := dependencyOf(cause, classes); dependency != nil {
				return dependency
			}
		}
	}
	return nil
}

// nextOutage returns a wrapper's outage after a failure. It may change the one before.
func (r *Retrier) nextOutage(outage *retrypb.Outage, f failure, nowMs int64) *retrypb.Outage {
	if f.dependency == nil {
		if outage != nil {
			outage.Failures = 0
		}
		return outage
	}
	if outage == nil {
		outage = &retrypb.Outage{SinceMs: nowMs}
	}
	if outage.Dependency != *f.dependency {
		outage.Dependency, outage.Failures = *f.dependency, 0
	}
	outage.PatienceMs = r.patienceMs
	outage.Failures++
	if nowMs-outage.SinceMs >= int64(r.patienceMs) {
		outage.Failures = 0
	}
	return outage
}

func outageDelayMs(failures uint32) uint64 {
	return min(uint64(firstOutageDelayMs)<<min(failures-1, 5), lastOutageDelayMs)
}
