// What the API answers with. Only the type checker reads this file.

type Bytes = null | { text: string } | { base64: string };
type Filter = Record<string, string>;
type Tone = "neutral" | "accent" | "good" | "warn" | "bad";

interface Session {
  role: "read" | "admin";
  name: string;
  /** The globs that the token is limited to, with commas between them. */
  topics: string | null;
  groups: string | null;
  sees_payloads: boolean;
  has_tokens: boolean;
  is_demo: boolean;
  version: string;
}

interface Partition {
  topic: string;
  partition: number;
}

interface Counters {
  received: number;
  released: number;
  dead: number;
}

interface Pause {
  topic: string;
  group?: string;
  by: string;
  at_ms: number;
}

interface Target extends Counters {
  topic: string;
  source: string;
  group: string;
  waiting: number;
  overdue: number;
  next_due_ms: number | null;
  paused: boolean;
  rate_per_s: number | null;
  problem: string | null;
}

interface Status {
  version: string;
  instance: string;
  group: string;
  started_at_ms: number;
  now_ms: number;
  ready: boolean;
  problems: { code: string; message: string }[];
  totals: Counters & { waiting: number; overdue: number; unread: number; dead_letters: number };
  store: { used_bytes: number; room_bytes: number };
  dead_letter_topic: string;
  partitions: (Partition & { waiting: number; unread: number })[];
  by_instance: { name: string; started_at_ms: number }[];
  tiers: { topic: string; waiting: number; received: number; released: number }[];
  targets: Target[];
  pauses: Pause[];
  lateness: { bounds_ms: number[]; counts: number[]; sum_ms: number };
}

interface Instance {
  id: string;
  name: string;
  client_id: string;
  host: string;
  is_self: boolean;
  partitions: Partition[];
}

interface Instances {
  items: Instance[];
  is_rebalancing: boolean;
  problem: string | null;
}

interface Summary {
  id: string;
  topic: string;
  target: string;
  group: string;
  attempt: number;
  replays: number;
  key: Bytes;
  request_id: string | null;
  error: string | null;
  size_bytes: number;
}

interface Pending extends Summary {
  due_ms: number;
  source: Partition & { offset: number };
}

interface Dead extends Summary {
  ref: string;
  reason: string;
  cause: string;
  died_at_ms: number;
  edited: boolean;
  decoded_key?: string;
}

interface DeadPage extends Page<Dead> {
  progress?: number;
  unsearched?: { count: number; problem: string };
}

interface Decoded {
  schema_id: string;
  format?: "AVRO" | "PROTOBUF" | "JSON";
  subject?: string;
  version?: number;
  json?: string;
  problem?: string;
}

interface Content {
  key: Bytes;
  value: Bytes;
  headers: { name: Bytes; value: Bytes }[];
  decoded?: { key?: Decoded; value?: Decoded };
}

/** All that an edit can change. */
interface Draft extends Content {
  target: string;
}

interface Detail {
  original: Content & {
    topic: string;
    partition: number | null;
    offset: number | null;
    timestamp_ms: number | null;
  };
  failures: { at_ms: number; type: string; message: string }[];
  remaining_ms: number[];
}

type PendingRecord = Pending & Detail;
type DeadRecord = Dead & Detail & { edit: null | (Draft & { by: string; at_ms: number }) };

interface Page<Item> {
  items: Item[];
  next_cursor: string | null;
  incomplete?: string | null;
}

interface Listing<Item> {
  items: Item[];
  has_more: boolean;
}

interface Outage {
  group: string;
  dependency: string;
  state: "down" | "recovering";
  since_ms: number;
  waiting: number;
  error: string;
  next_probe_ms: number | null;
  patience_ends_ms: number;
  recovered: number;
  eta_ms: number | null;
}

interface Blocker {
  kind: "retry" | "outage" | "dead" | "on_its_way" | "gone";
  offset: number;
  id?: string;
  error?: string;
  due_ms?: number;
  dependency?: string;
  ref?: string;
}

interface BlockedKey extends Partition {
  id: string;
  group: string;
  key: Bytes;
  since_ms: number;
  waiting: number;
  blocker: Blocker;
}

interface Follower {
  offset: number;
  id: string;
  request_id: string;
  size_bytes: number;
  is_marker: boolean;
}

interface Cause {
  id: string;
  count: number;
  topic: string;
  group: string;
  reason: string;
  error_type: string;
  error_pattern: string;
  first_seen_ms: number;
  last_seen_ms: number;
}

interface Causes {
  total: number;
  group_count: number;
  incomplete?: string;
  items: Cause[];
}

interface Upcoming {
  from_ms: number;
  step_ms: number;
  counts: number[];
  overdue: number;
  later: number;
}

/** The cause or the one dead letter that a filter names. */
interface About {
  error: string;
  topic: string;
  group: string;
  key?: Bytes;
}

interface Job {
  id: string | number;
  action: "replay" | "discard";
  filter: Filter;
  about: About | null;
  target: string | null;
  rate_per_s: number | null;
  by: string;
  state: "counting" | "running" | "done" | "cancelled";
  total: number;
  done: number;
  on_way: number;
  skipped: number;
  failed: number;
  problem: string | null;
  created_at_ms: number;
  finished_at_ms: number | null;
  eta_ms: number | null;
}

interface Demo {
  failure_percent: number;
  traffic_per_s: number;
  database_down: boolean;
  policy: "tiered" | "exponential";
  time_factor: number;
  produced: number;
  succeeded: number;
  failed: number;
  outage: {
    group: string;
    says_unavailable: boolean;
    failed_calls: number;
    dead_letters: number;
  }[];
  account: { key: string | null; timelines: DemoTimeline[] };
}

interface DemoTimeline {
  group: string;
  ordered: boolean;
  calls: { sequence: number; event: string; saved: boolean }[];
  accounts: number;
  disordered: number;
}

// The page's own.

type Child = Node | string | null | undefined | false | Child[];
type Attribute = string | number | boolean | null | undefined;
type Props = Record<string, Attribute | ((event: Event) => unknown)>;

/** The words for a success, or for what has only begun. */
type Outcome = string | { begun: string };

interface Route {
  path: string;
  params: Filter;
}
