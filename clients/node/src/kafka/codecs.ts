/** Which compression a producer uses. */

import { constants, zstdCompressSync } from "node:zlib";

import { type CompressionAlgorithmValue, compressionsAlgorithms } from "@platformatic/kafka";

export type Codec = CompressionAlgorithmValue;

// The client takes no level, but it looks a codec up by name.
const STRONG_ZSTD = "retryd-zstd" as Codec;
Object.assign(compressionsAlgorithms, {
  [STRONG_ZSTD]: {
    ...compressionsAlgorithms.zstd,
    compressSync: (data: Buffer) =>
      zstdCompressSync(data, { params: { [constants.ZSTD_c_compressionLevel]: 12 } }),
  },
});

// Event Hubs blames the message format.
const REFUSALS = ["UNSUPPORTED_COMPRESSION_TYPE", "UNSUPPORTED_FOR_MESSAGE_FORMAT"];

export class Codecs {
  readonly #usual: Codec;
  readonly #refused = new Set<Codec>();

  constructor(usual: Codec = "lz4") {
    this.#usual = usual;
  }

  /** The strongest is for a record that is too large otherwise. */
  choose(isStrongest: boolean): Codec {
    const ladder: Codec[] = isStrongest ? [STRONG_ZSTD, "gzip"] : [this.#usual];
    return ladder.find((codec) => !this.#refused.has(codec)) ?? "none";
  }

  /** Returns whether the broker's error is about the codec, which is then used no more. */
  blame(codec: Codec, code: string): boolean {
    if (codec === "none" || !REFUSALS.includes(code)) return false;
    this.#refused.add(codec);
    return true;
  }
}
