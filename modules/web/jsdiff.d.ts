// The part of jsdiff that the page uses. The build serves the library itself as jsdiff.js.

export function diffArrays<Item>(
  before: Item[],
  after: Item[],
): { value: Item[]; added?: boolean; removed?: boolean }[];
