// Why a record is a dead letter.

import { words } from "./format.js";
import { badge } from "./widgets.js";

export const REASONS = new Map([
  ["EXHAUSTED", "Every retry failed."],
  ["NOT_RETRYABLE", "The handler said that another attempt cannot help."],
  ["MALFORMED", "retryd could not read the record."],
  ["REFUSED", "The configuration does not allow its target or its delay."],
  ["UNDELIVERABLE", "The broker refuses the record for good."],
]);

/** @param {string} reason */
export function reasonBadge(reason) {
  return badge(words(reason), reason === "EXHAUSTED" ? "bad" : "warn", REASONS.get(reason));
}
