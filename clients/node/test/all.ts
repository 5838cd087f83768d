/** Runs all tests in one process, since loading the Kafka client takes longer than they do. */

import { readdirSync } from "node:fs";

for (const name of readdirSync(import.meta.dirname)) {
  if (name.endsWith(".test.ts")) await import(`./${name}`);
}
