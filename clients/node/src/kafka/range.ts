/** The assignor "range", which gives a member the same numbers of topics that are equal in size. */

export interface Share {
  topic: string;
  partitions: number[];
}

/** subscriptions has each member's topics. Returns each member's shares. */
export function assignRanges(
  subscriptions: ReadonlyMap<string, readonly string[]>,
  partitionCount: (topic: string) => number,
): Map<string, Share[]> {
  const members = [...subscriptions.keys()].sort();
  const shares = new Map(members.map((member): [string, Share[]] => [member, []]));
  for (const topic of new Set([...subscriptions.values()].flat())) {
    const takers = members.filter((member) => subscriptions.get(member)?.includes(topic));
    const left = [...Array(partitionCount(topic)).keys()];
    takers.forEach((member, index) => {
      const partitions = left.splice(0, Math.ceil(left.length / (takers.length - index)));
      shares.get(member)?.push({ topic, partitions });
    });
  }
  return shares;
}
