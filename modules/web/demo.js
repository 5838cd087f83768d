// The controls of `retryd demo`, which drive its producer and its consumers.

import { call, messageOf } from "./api.js";
import { accountCard, outageCard } from "./demo-twins.js";
import { toast } from "./dialog.js";
import { h, patch } from "./dom.js";
import { count, duration } from "./format.js";
import { badge } from "./widgets.js";

/** @type {[Demo["policy"], string, string][]} */
const POLICIES = [
  ["tiered", "Tiered", "Retries after 1, 5, 30 and 60 minutes."],
  ["exponential", "Exponential", "8 retries, from 0.5 up to 30 seconds."],
];

/** @typedef {(change: Partial<Demo>) => void} Send */

/**
 * @param {"failure_percent" | "traffic_per_s"} name
 * @param {{label: string, max: number, unit: string, tone: Tone, hint: string}} look
 * @param {Send} send
 */
function slider(name, { label, max, unit, tone, hint }, send) {
  const output = h("output", { "aria-hidden": "true" });
  let isDragged = false;
  /** While a touch that began here scrolls the page, the slider stays at what it was. */
  let isScrolling = false;
  let shown = 0;
  const input = h("input", {
    type: "range",
    class: tone,
    "aria-label": label,
    max,
    oninput: () => {
      isDragged = !isScrolling;
      paint();
    },
    onpointerup: () => (isDragged = false),
    onpointercancel: () => {
      [isDragged, isScrolling] = [false, true];
      paint();
    },
    // The change of a touch comes just after its end.
    ontouchend: () => setTimeout(() => (isScrolling = false)),
    ontouchcancel: () => (isScrolling = false),
    onchange: () => {
      isDragged = false;
      if (!isScrolling) send({ [name]: (shown = input.valueAsNumber) });
    },
  });
  function paint() {
    if (isScrolling) input.valueAsNumber = shown;
    output.value = `${input.value}${unit}`;
    input.style.setProperty("--fraction", String(input.valueAsNumber / max));
  }
  return {
    element: h("div", "field", h("span", "label", label, output), input, h("span", "minor", hint)),
    /** @param {Demo} demo */
    show(demo) {
      shown = demo[name];
      if (!isDragged) input.valueAsNumber = shown;
      paint();
    },
  };
}

/** @param {Send} send */
function outageSwitch(send) {
  /** @type {HTMLInputElement} */
  const input = h("input", {
    type: "checkbox",
    role: "switch",
    class: "bad",
    onchange: () => send({ database_down: input.checked }),
  });
  return {
    element: h(
      "div",
      "field",
      h("span", "label", "Outage"),
      h("label", "switch", input, "Database is down"),
      h("span", "minor", "Every order fails until it is back."),
    ),
    /** @param {Demo} demo */
    show: (demo) => void (input.checked = demo.database_down),
  };
}

/** @param {Send} send */
function policyChoice(send) {
  const hint = h("span", "minor");
  const radios = POLICIES.map(([policy]) =>
    h("input", { type: "radio", name: "policy", value: policy, onchange: () => send({ policy }) }),
  );
  const choices = h(
    "div",
    { class: "segments", role: "radiogroup", "aria-label": "Policy" },
    POLICIES.map(([, label], index) => h("label", {}, radios[index], label)),
  );
  return {
    element: h("div", "field", h("span", "label", "Policy"), choices, hint),
    /** @param {Demo} demo */
    show(demo) {
      for (const radio of radios) radio.checked = radio.value === demo.policy;
      patch(hint, POLICIES.find(([policy]) => policy === demo.policy)?.[2]);
    },
  };
}

/** @param {Demo} demo */
function summary({ time_factor, produced, succeeded, failed }) {
  const pace =
    time_factor === 1
      ? "Time runs at its real speed."
      : `Time runs ${count(time_factor)}× faster here: a minute takes ${duration(60_000 / time_factor)}.`;
  return [
    h(
      "p",
      {},
      badge("Demo", "accent"),
      "A real producer and consumers, yours to break. ",
      h("strong", {}, pace),
    ),
    h(
      "span",
      "minor",
      `${count(produced)} sent · ${count(succeeded)} handled · ${count(failed)} failures`,
    ),
  ];
}

/** @param {import("./view.js").View} view */
export function demoPanel(view) {
  // Changes go out in order. While one is under way, an answer may be older than the controls.
  let queue = Promise.resolve();
  let unsent = 0;

  /** @type {Send} */
  function send(body) {
    unsent++;
    queue = queue.then(async () => {
      await call("PATCH", "demo", { body }).catch((error) => toast(messageOf(error), "bad"));
      if (--unsent === 0) view.refresh();
    });
  }

  const controls = [
    slider(
      "failure_percent",
      {
        label: "Failure rate",
        max: 100,
        unit: "%",
        tone: "warn",
        hint: "At 100%, retries run out and records die.",
      },
      send,
    ),
    slider(
      "traffic_per_s",
      {
        label: "Traffic",
        max: 500,
        unit: "/s",
        tone: "accent",
        hint: "New orders from the producer.",
      },
      send,
    ),
    outageSwitch(send),
    policyChoice(send),
  ];
  const header = h("header");
  const twins = h("div", "twins");
  const fields = h(
    "fieldset",
    { disabled: true },
    controls.map(({ element }) => element),
  );

  view.poll({
    everyMs: 1000,
    load: (signal) => call("GET", "demo", { signal }),
    show: (/** @type {Demo} */ demo) => {
      patch(header, summary(demo));
      patch(twins, outageCard(demo, view.live.status), accountCard(demo));
      fields.disabled = !view.canChange;
      if (unsent === 0) for (const { show } of controls) show(demo);
    },
    fail: () => (fields.disabled = true),
  });
  return [h("section", { class: "card demo", "aria-label": "Demo" }, header, fields), twins];
}
