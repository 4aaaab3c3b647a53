export function quantile(values, share) {
  return values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * share))];
}

/** The median of one figure over rounds. */
export function median(rounds, figure) {
  return quantile(
    rounds.map((round) => round[figure]),
    0.5,
  );
}

/** The median, then the lowest and highest. */
export function withSpread(rounds, figure, digits = 0) {
  const values = rounds.map((round) => round[figure]);
  const [middle, low, high] = [quantile(values, 0.5), Math.min(...values), Math.max(...values)].map((value) =>
    value.toFixed(digits),
  );
  return `${middle} (${low}–${high})`;
}
