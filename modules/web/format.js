// Numbers, sizes and times in words.

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const TENTHS = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });
const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });

/** @type {[number, string][]} */
const DURATIONS = [
  [86_400_000, "d"],
  [3_600_000, "h"],
  [60_000, "min"],
  [1000, "s"],
];

/** @type {[number, string][]} */
const SIZES = [
  [2 ** 40, "TiB"],
  [2 ** 30, "GiB"],
  [2 ** 20, "MiB"],
  [2 ** 10, "KiB"],
];

/** @param {number} value */
export const count = (value) => WHOLE.format(value);

/** @param {number} value */
export const compact = (value) => COMPACT.format(value);

/** @param {number} value @param {string} noun */
export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number} value */
export function perSecond(value) {
  if (value > 0 && value < 0.1) return `${TENTHS.format(value * 3600)}/h`;
  return `${(value < 10 ? TENTHS : WHOLE).format(value)}/s`;
}

/** @param {number} value @param {[number, string][]} units largest first @param {string} smallest */
function inUnits(value, units, smallest) {
  const [step, unit] = units.find(([step]) => value >= step) ?? [1, smallest];
  return `${(value < 10 * step ? TENTHS : WHOLE).format(value / step)} ${unit}`;
}

/** @param {number} ms */
export const duration = (ms) => inUnits(ms, DURATIONS, "ms");

/** @param {number} bytes */
export const size = (bytes) => inUnits(bytes, SIZES, "B");

/** @param {number} ms how far ahead; negative in the past */
export function relative(ms) {
  const unit = DURATIONS.find(([step]) => Math.abs(ms) >= step);
  if (!unit) return "now";
  const text = `${count(Math.floor(Math.abs(ms) / unit[0]))} ${unit[1]}`;
  return ms < 0 ? `${text} ago` : `in ${text}`;
}

/** A record can carry any number as a time. @param {number} ms */
export const moment = (ms) => (Number.isNaN(new Date(ms).getTime()) ? `${ms}` : MOMENT.format(ms));

/** @param {number} ms */
export const timeOfDay = (ms) => TIME.format(ms);

/** NOT_RETRYABLE as "Not retryable". @param {string} name */
export const words = (name) =>
  name.charAt(0).toUpperCase() + name.slice(1).toLowerCase().replaceAll("_", " ");
