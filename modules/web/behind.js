// Says that records wait behind a dead letter: on its page, and before it is discarded.

import { call, messageOf } from "./api.js";
import { h, patch } from "./dom.js";
import { count, plural } from "./format.js";
import { href } from "./router.js";
import { notice } from "./widgets.js";

/** The keys that a dead letter blocks. @param {Filter} query @param {AbortSignal} signal */
async function blockedByDeath(query, signal) {
  /** @type {Listing<BlockedKey>} */
  const { items, has_more } = await call("GET", "blocked", {
    query: { ...query, limit: "1000" },
    signal,
  });
  const keys = items.filter(({ blocker }) => blocker.kind === "dead");
  return { keys, hasMore: has_more, waiting: keys.reduce((sum, key) => sum + key.waiting, 0) };
}

/** @param {number} waiting */
const waitBehind = (waiting) =>
  `${plural(waiting, "record")} ${waiting === 1 ? "waits" : "wait"} behind`;

/** `watch` takes the dead letter's id, once that is known. @param {import("./view.js").View} view */
export function behindNotice(view) {
  const element = h("div", "problems");
  let isWatched = false;

  /** @param {string} id */
  function watch(id) {
    if (isWatched) return;
    isWatched = true;
    view.poll({
      everyMs: 5000,
      load: (signal) => blockedByDeath({ id }, signal),
      show: ({ keys: [key], waiting }) =>
        patch(
          element,
          key &&
            notice(
              "warn",
              h("strong", {}, `${waitBehind(waiting)} this dead letter`),
              "they go on when it is replayed or discarded.",
              h("a", { href: href("blocked/key", { id: key.id }) }, "See them"),
            ),
        ),
      fail: () => undefined,
    });
  }
  return { element, watch };
}

/**
 * @param {Filter} filter what is to be discarded
 * @param {string | undefined} id its id, if that is one dead letter
 * @param {AbortSignal} signal
 */
export async function discardWarning(filter, id, signal) {
  const shared = Object.entries(filter).filter(([name]) =>
    ["id", "topic", "group", "key"].includes(name),
  );
  try {
    const { keys, hasMore, waiting } = await blockedByDeath(
      id ? { id } : Object.fromEntries(shared),
      signal,
    );
    if (!keys.length && !hasMore) return null;
    if (id) return notice("warn", `${waitBehind(waiting)} it, and will be handled without it.`);
    const some = `${hasMore ? "At least " : ""}${waitBehind(waiting)} ${count(keys.length)} of the dead letters.`;
    return notice("warn", `${some} Those behind one that you discard will be handled without it.`);
  } catch (error) {
    return notice("warn", `Records may wait behind these: ${messageOf(error)}`);
  }
}
