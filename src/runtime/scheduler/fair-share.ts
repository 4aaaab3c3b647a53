/** One caller may hold this many times what is still free: 95% if it is alone, and less when others use some too. */
const SHARE = 19;

/** An answer may also use most of what a caller's new tasks must leave free. */
const SHARE_FOR_ANSWERS = 99;

/** Whether a caller that holds `held` of something may take one more, when `free` is left. */
export function isWithinShare(held: number, free: number, isAnswer = false): boolean {
  return held < free * (isAnswer ? SHARE_FOR_ANSWERS : SHARE);
}

/** How much of `total` a lone caller is sure to get. */
export const loneShareOf = (total: number) => Math.floor((total * SHARE) / (SHARE + 1));
