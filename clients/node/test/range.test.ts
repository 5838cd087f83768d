import { deepEqual } from "node:assert/strict";
import { test } from "node:test";

import { assignRanges } from "../src/kafka/range.ts";

test("range keeps a source and its own topic paired, and gives only what is subscribed", () => {
  const both = ["source", "own"];
  const members = new Map(
    Object.entries({ c: both, a: [...both, "absent"], b: ["other", ...both] }),
  );
  const shares = assignRanges(members, (topic) => ({ source: 5, own: 5, other: 1 })[topic] ?? 0);
  deepEqual(
    [..."abc"].map((id) => shares.get(id).map(({ topic, partitions }) => `${topic}:${partitions}`)),
    [
      ["source:0,1", "own:0,1", "absent:"],
      ["source:2,3", "own:2,3", "other:0"],
      ["source:4", "own:4"],
    ],
  );
});
