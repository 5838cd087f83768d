/**
 * Requests to a cluster, over the connections, logins and messages of @platformatic/kafka.
 *
 * Its own Consumer will not do. It cannot commit metadata or pause one partition, and it joins
 * again without waiting for what is under way.
 */

import { setMaxListeners } from "node:events";
import type { Socket } from "node:net";

import * as kafka from "@platformatic/kafka";

import { chain, describe } from "../errors.ts";
import { checkChoice } from "../policy.ts";
import { pause } from "../waiting.ts";

export const TIMEOUT_MS = 30_000;
export const BACKOFF_MS = 250;
const TURN_MS = 60_000; // A broker that is cut off from the others may go on giving old answers.

/** Those of @platformatic/kafka that are about connections, such as tls and sasl. */
export interface KafkaOptions extends kafka.ConnectionOptions {
  bootstrapBrokers: string[];
  clientId?: string;
  /** For wrappers. The default is lz4, or none if the broker refuses that. */
  compression?: kafka.CompressionAlgorithmValue;
}

/** Every version of a request has the same arguments and answer as its latest. */
interface Apis {
  CreatePartitions: typeof kafka.createPartitionsV3.api.async;
  CreateTopics: typeof kafka.createTopicsV7.api.async;
  DescribeConfigs: typeof kafka.describeConfigsV4.api.async;
  Fetch: typeof kafka.fetchV17.api.async;
  FindCoordinator: typeof kafka.findCoordinatorV6.api.async;
  Heartbeat: typeof kafka.heartbeatV4.api.async;
  IncrementalAlterConfigs: typeof kafka.incrementalAlterConfigsV1.api.async;
  InitProducerId: typeof kafka.initProducerIdV5.api.async;
  JoinGroup: typeof kafka.joinGroupV9.api.async;
  LeaveGroup: typeof kafka.leaveGroupV5.api.async;
  ListOffsets: typeof kafka.listOffsetsV9.api.async;
  Metadata: typeof kafka.metadataV12.api.async;
  OffsetCommit: typeof kafka.offsetCommitV9.api.async;
  // Except this one, whose topics are in no group before version 8.
  OffsetFetch: typeof kafka.offsetFetchV9.api.async;
  Produce: typeof kafka.produceV11.api.async;
  SyncGroup: typeof kafka.syncGroupV5.api.async;
}
export type ApiName = keyof Apis;
export type Arguments<N extends ApiName> =
  Parameters<Apis[N]> extends [unknown, ...infer Rest] ? Rest : never;
export type Answer<N extends ApiName> = Awaited<ReturnType<Apis[N]>>;

export interface Topic {
  /** Undefined if there is an error. */
  readonly id: string | undefined;
  readonly errorCode: number;
  /** By number. */
  readonly partitions: readonly { leaderId: number; leaderEpoch: number }[];
}

export class Cluster {
  readonly options: KafkaOptions;
  /** As the latest refresh of each gave it. */
  readonly topics = new Map<string, Topic>();
  readonly #client: kafka.Base;
  readonly #pools = new Set<kafka.ConnectionPool>();
  readonly #closing = new AbortController();
  #brokers = new Map<number, kafka.Broker>();
  #controllerId = -1;
  #failures = 0;

  constructor(options: KafkaOptions) {
    const bootstrapBrokers = seedsOf((options as KafkaOptions | undefined)?.bootstrapBrokers);
    checkChoice("compression", options.compression ?? "lz4", kafka.allowedCompressionsAlgorithms);
    this.options = { ...options, bootstrapBrokers };
    const clientId = options.clientId ?? "retryd";
    this.#client = new kafka.Base({ ...this.options, clientId, retries: 0, strict: true });
    this.#pools.add(this.#client.connections);
    setMaxListeners(0, this.#closing.signal);
  }

  /** Connections for one purpose, since a broker answers those of a connection in turn. */
  openPool(requestTimeout = this.options.requestTimeout): kafka.ConnectionPool {
    const pool = new kafka.ConnectionPool(this.#client.clientId, {
      ...this.options,
      requestTimeout,
    });
    this.#pools.add(pool);
    return pool;
  }

  /** Its requests fail. */
  async closePool(pool: kafka.ConnectionPool): Promise<void> {
    this.#pools.delete(pool);
    const sockets = [...pool].map(([, connection]) => connection.socket as Socket | undefined);
    const closed = pool.close();
    for (const socket of sockets) socket?.destroy(); // Or it would wait for a silent broker.
    await closed;
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.all([...this.#pools].map((pool) => this.closePool(pool)));
  }

  async version(name: ApiName): Promise<number> {
    return (await this.#api(name)).version;
  }

  /** broker is a node's id or its address. */
  async request<N extends ApiName>(
    pool: kafka.ConnectionPool,
    broker: number | kafka.Broker,
    name: N,
    ...args: Arguments<N>
  ): Promise<Answer<N>> {
    const address = typeof broker === "number" ? this.#brokers.get(broker) : broker;
    if (!address) throw new kafka.ProtocolError("LEADER_NOT_AVAILABLE");
    const api = await this.#api(name);
    return (await api.async(await pool.get(address), ...args)) as Answer<N>;
  }

  /** Asks any broker, and the controller to create things. After a failure another comes first. */
  async ask<N extends ApiName>(name: N, ...args: Arguments<N>): Promise<Answer<N>> {
    const api = await this.#api(name);
    const seeds = this.options.bootstrapBrokers.map((seed) => kafka.parseBroker(seed));
    const turn = this.#failures + Math.floor(performance.now() / TURN_MS);
    const controller = name.startsWith("Create") && this.#brokers.get(this.#controllerId);
    const order = [[...this.#brokers.values()], seeds].flatMap((all) => {
      const first = turn % all.length;
      return [...all.slice(first), ...all.slice(0, first)];
    });
    if (controller) order.unshift(controller);
    try {
      const connection = await this.#client.connections.getFirstAvailable(order);
      return (await api.async(connection, ...args)) as Answer<N>;
    } catch (error) {
      if (!codeOf(error)) this.#failures++;
      throw error;
    }
  }

  async refresh(names: readonly string[]): Promise<Map<string, Topic>> {
    const answer = await inPart(this.ask("Metadata", [...names], false, false));
    this.#brokers = new Map(answer.brokers.map((broker) => [broker.nodeId, broker]));
    this.#controllerId = answer.controllerId;
    const found = new Map<string, Topic>();
    for (const { name, topicId, errorCode, partitions } of answer.topics) {
      partitions.sort((a, b) => a.partitionIndex - b.partitionIndex);
      found.set(name ?? "", { id: errorCode ? undefined : topicId, errorCode, partitions });
    }
    for (const [name, topic] of found) this.topics.set(name, topic);
    return found;
  }

  /** Repeats what fails for a passing reason, until the time is up or the cluster is closed. */
  async persist<T>(timeoutMs: number, attempt: () => Promise<T>): Promise<T> {
    const deadlineMs = performance.now() + timeoutMs;
    for (;;) {
      try {
        return await attempt();
      } catch (error) {
        const mayPass = isPassing(error) && performance.now() < deadlineMs;
        if (!mayPass || !(await pause(BACKOFF_MS, this.#closing.signal))) throw error;
      }
    }
  }

  /** The latest version that both sides have. */
  #api(name: ApiName): Promise<kafka.API<unknown[], unknown>> {
    return new Promise((resolve, reject) => {
      this.#client[kafka.kGetApi]<unknown[], unknown>(name, (error, api) => {
        if (api) resolve(api);
        else reject(error ?? new Error(`the broker has no ${name}`));
      });
    });
  }
}

/** An entry may be a list with commas, as an environment variable has it. */
function seedsOf(given: unknown): string[] {
  const seeds = Array.isArray(given)
    ? given
        .join()
        .split(/[\s,]+/)
        .filter(Boolean)
    : [];
  const isAddress = (seed: string): boolean => !seed.includes("/") && URL.canParse(`tcp://${seed}`);
  if (!seeds.length || !seeds.every(isAddress)) {
    throw new TypeError('kafka.bootstrapBrokers must be an array of "HOST:PORT"');
  }
  return seeds;
}

/** Gives an answer even if some of its parts have errors, for the caller to look at. */
export function inPart<T>(answer: Promise<T>): Promise<T> {
  return answer.catch((error: unknown) => {
    if (error instanceof kafka.ResponseError) return error.response as T;
    throw error;
  });
}

export function errorOf(code: number): Error {
  return new kafka.ProtocolError(code in kafka.protocolErrorsCodesById ? code : -1);
}

/** The name of the broker's error, or "" if it has given none. */
export function codeOf(error: unknown): string {
  const found = [...chain(error)].find((link) => link instanceof kafka.ProtocolError);
  return found ? String(found.apiId) : "";
}

export function isPassing(error: unknown): boolean {
  const verdicts = [...chain(error)].map((link) => (link as { canRetry?: boolean }).canRetry);
  return verdicts.includes(true) && !verdicts.includes(false);
}

/** Whether a request has failed neither by the broker's word nor by its connection. */
export function isUndecodable(error: unknown): boolean {
  const { AuthenticationError, NetworkError, ProtocolError, TimeoutError } = kafka;
  const others = [AuthenticationError, NetworkError, ProtocolError, TimeoutError];
  return ![...chain(error)].some((link) => others.some((Kind) => link instanceof Kind));
}

/** In the broker's own words where it has any. */
export function explain(error: unknown): string {
  const texts = [...chain(error)]
    .filter((link) => !(link instanceof kafka.ResponseError))
    .map((link) =>
      link instanceof kafka.ProtocolError
        ? `${String(link.serverErrorMessage || link.message)} (${String(link.apiId)})`
        : describe(link).message,
    );
  return [...new Set(texts)].join(" ");
}
