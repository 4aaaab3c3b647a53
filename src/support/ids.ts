import { randomFillSync } from 'node:crypto';
import { parse, v5, v7 } from 'uuid';

// Asking the system for random bytes costs as much for 4 KiB as for one id.
const entropy = Buffer.alloc(4096);
let used = entropy.length;
let [lastMs, count] = [0, 0];

/** Ids that are indexed are ordered by time, which keeps inserts at the end of the index. */
export function timeOrderedId(): string {
  if (used === entropy.length) {
    randomFillSync(entropy);
    used = 0;
  }
  const random = entropy.subarray(used, used + 16);
  const now = Date.now();
  used += 16;
  count = now > lastMs ? random.readUInt32BE() >>> 2 : count + 1;
  lastMs = Math.max(now, lastMs);
  return v7({ msecs: lastMs, seq: count, random });
}

const URL_NAMESPACE = parse(v5.URL);

/** The same text always gives the same id. Stored tasks depend on it. */
export function derivedId(text: string): string {
  return v5(Buffer.from(text), URL_NAMESPACE);
}
