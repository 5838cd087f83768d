// Releasing and cancelling waiting records, and holding their targets.

import { call, selection } from "./api.js";
import { confirm } from "./dialog.js";
import { h } from "./dom.js";
import { describeFilter } from "./filters.js";
import { plural } from "./format.js";
import { button, field, textInput, topicHint } from "./widgets.js";

/** @typedef {import("./view.js").View} View */
/** @typedef {{matched: number, changed: number, note: string | null, snapshot?: object}} Changed */

const CHANGES = {
  release: {
    verb: "Release",
    past: "Released",
    effect: "They fall due now. A pause or a rate on their target still holds.",
  },
  cancel: {
    verb: "Cancel",
    past: "Cancelled",
    effect: "They are never delivered, and do not become dead letters. This cannot be undone.",
  },
};

/** @param {View} view @param {keyof typeof CHANGES} action @param {Filter} filter */
function ask(view, action, filter) {
  const { verb, past, effect } = CHANGES[action];
  /** @param {object} extra @param {AbortSignal} [signal] @returns {Promise<Changed>} */
  const post = (extra, signal) =>
    call("POST", `pending/${action}`, { body: { ...selection(filter), ...extra }, signal });
  return confirm(view, {
    title: `${verb} waiting records`,
    body: [describeFilter(filter, "Every record"), h("p", "muted", effect)],
    isDestructive: action === "cancel",
    preview: (signal) => post({ dry_run: true }, signal),
    label: ({ matched }) => (matched ? `${verb} ${plural(matched, "record")}` : null),
    async change({ snapshot }) {
      const { changed, note } = await post({ snapshot });
      const said = `${changed ? `${past} ${plural(changed, "record")}.` : ""} ${note ?? ""}`.trim();
      if (changed && !(note && action === "cancel")) return said;
      view.refresh();
      throw new Error(said);
    },
  });
}

/** For a page's heading. @param {View} view @param {Filter} filter @param {string} which follows the verb */
export function pendingButtons(view, filter, which) {
  return (
    view.canChange && [
      button(`Cancel${which}`, () => ask(view, "cancel", filter), {
        icon: "trash",
        kind: "danger",
      }),
      button(`Release${which} now`, () => ask(view, "release", filter), {
        icon: "play",
        kind: "primary",
        key: "r",
      }),
    ]
  );
}

/** For a table's row. @param {View} view @param {Pending} record */
export function rowButtons(view, { id }) {
  return [
    button("Release", () => ask(view, "release", { id }), { kind: "small" }),
    button("Cancel", () => ask(view, "cancel", { id }), { kind: "small danger" }),
  ];
}

/** @param {string} topic @param {string} [group] */
async function pause(topic, group) {
  await call("PUT", `pauses/${encodeURIComponent(topic)}`, { query: group ? { group } : {} });
  return `Paused ${topic}${group ? ` for ${group}` : ""}. Its records keep waiting.`;
}

/** @param {string} name @param {Pause[]} pauses */
async function resume(name, pauses) {
  for (const { topic, group } of pauses) {
    await call("DELETE", `pauses/${encodeURIComponent(topic)}`, { query: group ? { group } : {} });
  }
  return `Resumed ${name}.`;
}

/**
 * A token that is limited to some groups holds, and lets go of, one group at a time.
 * @param {View} view
 * @param {Target} target
 * @param {Pause[]} pauses those that hold the row
 */
export function pauseButton(view, { source, group }, pauses) {
  const isPaused = pauses.length > 0;
  const isByGroup = view.session.groups !== null;
  if (isByGroup && !(group && pauses.every((pause) => pause.group))) return null;
  const change = () =>
    isPaused ? resume(source, pauses) : pause(source, isByGroup ? group : undefined);
  return button(isPaused ? "Resume" : "Pause", () => view.act(change), {
    icon: isPaused ? "play" : "pause",
    kind: "small",
  });
}

/** For a topic that has had no failure yet. @param {View} view */
export function askToPause(view) {
  const { session, live } = view;
  const topicInput = textInput({
    required: true,
    pattern: "\\s*[\\w.\\-]+\\s*",
    title: "Letters, digits, and . _ -",
  });
  const groupInput = textInput({ required: true, pattern: ".*\\S.*" });
  let doubted = "";

  /** Any name can be paused, so a misspelt one would hold nothing, unnoticed. */
  async function change() {
    const [topic, group] = [topicInput.value.trim(), groupInput.value.trim()];
    const name = group ? `${topic} and ${group}` : topic;
    const isKnown = live.status?.targets.some(
      (target) =>
        [target.source, target.topic].includes(topic) && (!group || group === target.group),
    );
    if (isKnown || doubted === name) return pause(topic, group);
    doubted = name;
    throw new Error(`There has been no record for ${name}. Check the name, or press Pause again.`);
  }

  const effect = "No instance releases its retries until it is resumed.";
  return confirm(view, {
    title: "Pause a topic",
    body: [
      field("Topic", topicInput, topicHint(session, effect)),
      session.groups && field("Group", groupInput, `Yours are ${session.groups}.`),
    ],
    preview: () => Promise.resolve(null),
    label: () => "Pause",
    change,
  });
}
