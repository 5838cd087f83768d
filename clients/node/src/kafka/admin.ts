/** Looking up, creating and changing topics. Every call fails with a SetupError. */

import { ConfigResourceTypes, IncrementalAlterConfigOperationTypes } from "@platformatic/kafka";

import { SetupError } from "../errors.ts";
import { type Cluster, codeOf, errorOf, explain, TIMEOUT_MS } from "./cluster.ts";

/** Brokers learn of a topic a moment after its creation. */
export const GRACE_MS = 5000;
const BROKER_TIMEOUT_MS = 20_000;
const MISSING = ["UNKNOWN_TOPIC_OR_PARTITION", "LEADER_NOT_AVAILABLE"];

export type Settings = Record<string, string>;

/** This client lacks the right. */
export class Forbidden extends SetupError {}

/** The cluster's policy refuses a setting. */
export class NotAllowed extends SetupError {}

export class Admin {
  readonly #cluster: Cluster;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  /** 0 if the topic does not appear within waitMs. */
  async partitionCount(topic: string, waitMs = 0): Promise<number> {
    const cluster = this.#cluster;
    try {
      return await cluster.persist(waitMs, async () => {
        const found = await cluster.persist(TIMEOUT_MS, () => cluster.refresh([topic]));
        const { errorCode = 0, partitions = [] } = found.get(topic) ?? {};
        if (errorCode) throw errorOf(errorCode);
        return partitions.length;
      });
    } catch (error) {
      if (MISSING.includes(codeOf(error))) return 0;
      throw failure(`look up the topic ${topic}`, error);
    }
  }

  async settings(topic: string): Promise<Settings> {
    const settings: Settings = {};
    const what = `check the settings of ${topic}, which takes the right DescribeConfigs`;
    await this.#try(what, async () => {
      const { results } = await this.#cluster.ask("DescribeConfigs", [resource(topic)]);
      for (const { name, value } of results[0]?.configs ?? []) {
        if (value != null) settings[name] = value;
      }
    });
    return settings;
  }

  async create(name: string, numPartitions: number, settings: Settings): Promise<void> {
    const configs = Object.entries(settings).map(([name, value]) => ({ name, value }));
    const topic = { name, numPartitions, replicationFactor: -1, assignments: [], configs };
    const request = () => this.#cluster.ask("CreateTopics", [topic], BROKER_TIMEOUT_MS, false);
    await this.#try(`create the topic ${name}`, request, "TOPIC_ALREADY_EXISTS");
    if (!(await this.partitionCount(name, TIMEOUT_MS))) {
      throw new SetupError(`the topic ${name} was created but has not appeared`);
    }
  }

  async addPartitions(name: string, count: number): Promise<void> {
    const topic = { name, count, assignments: null };
    const request = () => this.#cluster.ask("CreatePartitions", [topic], BROKER_TIMEOUT_MS, false);
    const what = `give ${name} ${count} partitions, which takes the right Alter`;
    await this.#try(what, request, "INVALID_PARTITIONS");
  }

  async change(topic: string, settings: Settings): Promise<void> {
    const pairs = Object.entries(settings);
    if (!pairs.length) return;
    const configOperation = IncrementalAlterConfigOperationTypes.SET;
    const configs = pairs.map(([name, value]) => ({ name, value, configOperation }));
    try {
      await this.#cluster.persist(TIMEOUT_MS, () =>
        this.#cluster.ask("IncrementalAlterConfigs", [{ ...resource(topic), configs }], false),
      );
    } catch (error) {
      throw new SetupError(
        `cannot mend the topic ${topic}: ${explain(error)} Grant AlterConfigs, or run: ` +
          `kafka-configs.sh --bootstrap-server BROKER --alter --topic ${topic} ` +
          `--add-config ${pairs.map((pair) => pair.join("=")).join(",")}`,
      );
    }
  }

  /** The harmless error says that another member was first. */
  async #try(what: string, request: () => Promise<unknown>, harmless?: string): Promise<void> {
    try {
      await this.#cluster.persist(TIMEOUT_MS, request);
    } catch (error) {
      if (codeOf(error) !== harmless) throw failure(what, error);
    }
  }
}

function resource(topic: string) {
  return { resourceType: ConfigResourceTypes.TOPIC, resourceName: topic };
}

function failure(what: string, error: unknown): SetupError {
  const kinds: Record<string, typeof SetupError> = {
    TOPIC_AUTHORIZATION_FAILED: Forbidden,
    POLICY_VIOLATION: NotAllowed,
    INVALID_CONFIG: NotAllowed,
  };
  const Kind = kinds[codeOf(error)] ?? SetupError;
  return new Kind(`cannot ${what}: ${explain(error)}`);
}
