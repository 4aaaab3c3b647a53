export function quantile(values, share) {
  return values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * share))];
}

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** The median of one figure over rounds, with its lowest and highest. */
export function summarize(rounds, figure) {
  const values = rounds.map((round) => round[figure]);
  return { value: median(values), low: Math.min(...values), high: Math.max(...values) };
}
