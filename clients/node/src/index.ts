/** Non-blocking retries and dead letters for Kafka consumers, through retryd. */

export { Consumer, type ConsumerOptions } from "./consumer.ts";
export { type ErrorKind, NeverRetry, RetryAfter, SetupError, Unavailable } from "./errors.ts";
export type { KafkaOptions } from "./kafka/cluster.ts";
export type { OnDead } from "./machine.ts";
export type { Event, Logger, ObserverOptions } from "./observe.ts";
export { backoff, type Destination, EXPONENTIAL, type Policy, TIERED } from "./policy.ts";
export { Publisher, type PublisherOptions } from "./publisher.ts";
export type { Consumed, Delivery, Handler, Message, Outgoing, Partition } from "./records.ts";
export { Retrier } from "./retrier.ts";
export type { RetrierOptions } from "./rules.ts";
export type { Scheduled } from "./schedule.ts";
export { Scheduler, type SchedulerOptions } from "./scheduler.ts";
