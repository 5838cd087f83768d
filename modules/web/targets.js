// What waits for each target and group, and whether anything holds it.

import { h, patch } from "./dom.js";
import { count, moment, perSecond } from "./format.js";
import { href } from "./router.js";
import { rowLink, table } from "./table.js";
import { askToPause, pauseButton } from "./waiting-actions.js";
import { badge, button, card, clipped, skeleton, topicAndGroup } from "./widgets.js";

/** @typedef {import("./view.js").View} View */

const ROWS_AT_FIRST = 8;
const ROWS_MAX = 500;

/** @param {Pause} pause @param {Target} target */
const covers = (pause, { source, topic, group }) =>
  [source, topic].includes(pause.topic) && (pause.group ?? group) === group;

/** Held and troubled ones first, then those with records, each by name so that rows stay put. @param {Status} status */
function targetsOf({ targets, pauses }) {
  const idle = { waiting: 0, overdue: 0, received: 0, released: 0, dead: 0 };
  const unseen = pauses
    .filter((pause) => !targets.some((target) => covers(pause, target)))
    .map(({ topic, group = "" }) => ({
      ...idle,
      topic,
      source: topic,
      group,
      paused: true,
      next_due_ms: null,
      rate_per_s: null,
      problem: null,
    }));
  const all = [...targets, ...unseen];
  /** @param {Target} target */
  const rank = (target) =>
    all.length <= ROWS_AT_FIRST || target.paused || target.problem ? 0 : target.waiting ? 1 : 2;
  return all.sort(
    (a, b) =>
      rank(a) - rank(b) || a.source.localeCompare(b.source) || a.group.localeCompare(b.group),
  );
}

/** @param {Target} target @param {Status} status */
function state(target, status) {
  const { paused, problem, overdue, waiting, next_due_ms, rate_per_s } = target;
  const pause = status.pauses.find((pause) => covers(pause, target));
  const badges = [
    paused && badge("Paused", "warn", pause && moment(pause.at_ms)),
    problem && badge("Failing", "bad"),
    overdue > 0 && badge(`${count(overdue)} overdue`, paused ? "neutral" : "bad"),
  ].filter(Boolean);
  const note =
    problem ?? (pause ? `by ${pause.by}` : rate_per_s && `at most ${perSecond(rate_per_s)}`);
  const usual =
    next_due_ms === null
      ? badge("Held", "warn", "They wait for a dependency, or for an earlier record of their key.")
      : badge("On time", "good");
  return [
    h("span", "inline", badges.length ? badges : waiting ? usual : badge("Idle")),
    note ? clipped(note, "minor") : null,
  ];
}

/** @param {View} view @param {Target[]} targets @param {Status} status */
function targetTable(view, targets, status) {
  /** No more than the row counts. @param {Target} target @returns {Filter} */
  const filter = ({ source, topic, group }) => ({ source, target: topic, group });
  return table(targets, ({ source, topic, group }) => `${source} ${topic} ${group}`, [
    {
      title: "Topic and group",
      kind: "main",
      cell: (target) =>
        rowLink(href("waiting", filter(target)), [
          ...topicAndGroup(target.source, target.group),
          target.topic === target.source ? null : clipped(`to ${target.topic}`, "minor"),
        ]),
    },
    { title: "State", kind: "name", cell: (target) => state(target, status) },
    {
      title: "Waiting",
      kind: "number",
      cell: ({ waiting }) => h("span", "strong", count(waiting)),
    },
    { title: "Released", kind: "number", cell: ({ released }) => count(released) },
    {
      title: "Next due",
      kind: "time",
      cell: ({ next_due_ms: at }) => (at === null ? "–" : view.time(at)),
    },
    view.canChange && {
      title: "Actions",
      kind: "buttons",
      cell: (target) =>
        target.topic &&
        pauseButton(
          view,
          target,
          status.pauses.filter((pause) => covers(pause, target)),
        ),
    },
  ]);
}

/** @param {View} view */
export function targetsCard(view) {
  const topic = view.route.params["topic"] ?? view.route.params["source"];
  const body = h("div", "region", skeleton());
  let limit = ROWS_AT_FIRST;

  /** @param {Status} status */
  function show(status) {
    const all = targetsOf(status).filter(
      (target) => !topic || [target.source, target.topic].includes(topic),
    );
    const showMore = () => {
      limit = ROWS_MAX;
      show(status);
    };
    const more = all.length > limit && [
      h("span", "muted", `${count(limit)} of ${count(all.length)} targets`),
      limit < ROWS_MAX && button("Show more", showMore, { kind: "small" }),
    ];
    patch(
      body,
      all.length
        ? targetTable(view, all.slice(0, limit), status)
        : h("p", "body muted", "A target shows here after its first failure."),
      more && h("footer", {}, more),
    );
  }
  view.live.watch(view.signal, show);

  const pause =
    view.canChange && button("Pause a topic", () => askToPause(view), { kind: "small" });
  return card("Targets", pause, body);
}
