// A set of indices, as rising and separate ranges. Each runs from its first number up to, and without, its second.

export const sizeOf = (ranges) => ranges.reduce((sum, [start, end]) => sum + end - start, 0);
export const has = (ranges, index) => ranges.some(([start, end]) => start <= index && index < end);
export const indicesOf = (ranges) => ranges.flatMap(([start, end]) => Array.from({ length: end - start }, (_, at) => start + at));
export const between = (one, other) => [[Math.min(one, other), Math.max(one, other) + 1]];

export function union(ranges, more) {
  const merged = [];
  for (const [start, end] of [...ranges, ...more].sort((one, other) => one[0] - other[0])) {
    if (start <= merged.at(-1)?.[1]) merged.at(-1)[1] = Math.max(merged.at(-1)[1], end);
    else merged.push([start, end]);
  }
  return merged;
}

export function toggled(ranges, index) {
  if (!has(ranges, index)) return union(ranges, between(index, index));
  const parts = ranges.flatMap(([start, end]) => [[start, Math.min(end, index)], [Math.max(start, index + 1), end]]);
  return parts.filter(([start, end]) => start < end);
}
