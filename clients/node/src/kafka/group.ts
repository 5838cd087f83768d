/** Joining and leaving a consumer group, under the classic protocol. */

import * as kafka from "@platformatic/kafka";

import { SetupError } from "../errors.ts";
import type { Observer } from "../observe.ts";
import { pause } from "../waiting.ts";
import type { Answer, ApiName, Arguments, Cluster } from "./cluster.ts";
import { BACKOFF_MS, codeOf, explain, TIMEOUT_MS } from "./cluster.ts";
import { Generation, shapeOf } from "./generation.ts";
import { assignRanges } from "./range.ts";

const PROTOCOL = ["consumer", "range"] as const;
const MAX_BACKOFF_MS = 5000;
const MOVED = ["", "NOT_COORDINATOR", "COORDINATOR_NOT_AVAILABLE"];
const ROUTINE = [
  "MEMBER_ID_REQUIRED",
  "UNKNOWN_MEMBER_ID",
  "REBALANCE_IN_PROGRESS",
  "ILLEGAL_GENERATION",
];
const FATAL = ["GROUP_AUTHORIZATION_FAILED", "INVALID_GROUP_ID", "INVALID_SESSION_TIMEOUT"];

export interface Timeouts {
  readonly sessionMs: number;
  readonly rebalanceMs: number;
}

export class Group {
  readonly cluster: Cluster;
  readonly id: string;
  readonly timeouts: Timeouts;
  readonly observer: Observer;
  readonly #pool: kafka.ConnectionPool;
  #coordinator: kafka.Broker | undefined;
  #memberId = "";

  constructor(cluster: Cluster, id: string, timeouts: Timeouts, observer: Observer) {
    this.cluster = cluster;
    this.id = id;
    this.timeouts = timeouts;
    this.observer = observer;
    this.#pool = cluster.openPool(Math.min(timeouts.sessionMs, TIMEOUT_MS));
  }

  /** Tries until it is in, or returns undefined once stop is aborted. */
  async join(topics: readonly string[], stop: AbortSignal): Promise<Generation | undefined> {
    // The coordinator keeps these requests until all members have come.
    const pool = this.cluster.openPool(this.timeouts.rebalanceMs + TIMEOUT_MS);
    const interrupt = (): void => void this.cluster.closePool(pool);
    stop.addEventListener("abort", interrupt);
    try {
      for (let backoffMs = BACKOFF_MS; !stop.aborted;) {
        try {
          return await this.#joinOnce(pool, topics);
        } catch (error) {
          const code = codeOf(error);
          if (code === "UNKNOWN_MEMBER_ID") this.#memberId = "";
          if (ROUTINE.includes(code)) continue;
          const text = `cannot join the group ${this.id} with the assignor range: ${explain(error)}`;
          if (FATAL.includes(code)) throw new SetupError(text);
          if (await pause(backoffMs, stop)) this.observer.seldom("join", text);
          backoffMs = Math.min(backoffMs * 2, MAX_BACKOFF_MS);
        }
      }
      return undefined;
    } finally {
      stop.removeEventListener("abort", interrupt);
      interrupt();
    }
  }

  /** If it fails, the session's timeout does the same. */
  async leave(): Promise<void> {
    const memberId = this.#memberId;
    this.#memberId = "";
    if (memberId) await this.request("LeaveGroup", this.id, [{ memberId }]).catch(() => undefined);
  }

  /** To the coordinator. */
  request<N extends ApiName>(name: N, ...args: Arguments<N>): Promise<Answer<N>> {
    return this.#request(this.#pool, name, ...args);
  }

  async #request<N extends ApiName>(
    pool: kafka.ConnectionPool,
    name: N,
    ...args: Arguments<N>
  ): Promise<Answer<N>> {
    if (!this.#coordinator) {
      const type = kafka.FindCoordinatorKeyTypes.GROUP;
      [this.#coordinator] = (
        await this.cluster.ask("FindCoordinator", type, [this.id])
      ).coordinators;
    }
    try {
      return await this.cluster.request(pool, this.#coordinator ?? -1, name, ...args);
    } catch (error) {
      if (MOVED.includes(codeOf(error))) this.#coordinator = undefined;
      throw error;
    }
  }

  async #joinOnce(pool: kafka.ConnectionPool, topics: readonly string[]): Promise<Generation> {
    const { sessionMs, rebalanceMs } = this.timeouts;
    const metadata = kafka.encodeConsumerProtocolSubscription({ version: 0, topics: [...topics] });
    const [type, name] = PROTOCOL;
    const applicant = [this.id, sessionMs, rebalanceMs, this.#memberId, null] as const;
    const joined = await this.#request(pool, "JoinGroup", ...applicant, type, [
      { name, metadata },
    ]).catch((error: unknown) => {
      if (error instanceof kafka.ResponseError && codeOf(error) === "MEMBER_ID_REQUIRED") {
        this.#memberId = (error.response as Answer<"JoinGroup">).memberId;
      }
      throw error;
    });
    this.#memberId = joined.memberId;

    // Only the leader is told of the members.
    const subscriptions = new Map(
      joined.members.map(({ memberId, metadata }) => [
        memberId,
        kafka.decodeConsumerProtocolSubscription(metadata).topics,
      ]),
    );
    const watched = [...new Set([topics, ...subscriptions.values()].flat())];
    const found = await this.cluster.refresh(watched);
    const shares = assignRanges(subscriptions, (topic) => found.get(topic)?.partitions.length ?? 0);
    const assignments = [...shares].map(([memberId, assignedPartitions]) => ({
      memberId,
      assignment: kafka.encodeConsumerProtocolAssignment({ version: 0, assignedPartitions }),
    }));

    const member = [this.id, joined.generationId, joined.memberId, null] as const;
    const synced = await this.#request(pool, "SyncGroup", ...member, ...PROTOCOL, assignments);
    const partitions = kafka
      .decodeConsumerProtocolAssignment(synced.assignment)
      .assignedPartitions.flatMap(({ topic, partitions }) =>
        partitions.map((partition) => ({ topic, partition })),
      );
    return new Generation(this, member, partitions, watched, shapeOf(watched, found));
  }
}
