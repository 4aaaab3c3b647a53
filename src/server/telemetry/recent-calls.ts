import type { CallCounts } from '../../console/api/types.ts';

const BUCKET_MS = 10_000;
const BUCKETS = 360;

type Bucket = CallCounts['buckets'][number];

/** The calls of the last hour, in a ring of buckets. */
export class RecentCalls {
  readonly #ring: Bucket[] = Array.from({ length: BUCKETS }, () => ({ at: 0, calls: 0, errors: 0 }));

  count(failed: boolean, now = Date.now()): void {
    const bucket = this.#bucketAt(now);
    bucket.calls++;
    if (failed) bucket.errors++;
  }

  read(now = Date.now()): Omit<CallCounts, 'totals'> {
    const buckets = this.#ring.map((_, index) => ({
      ...this.#bucketAt(now - (BUCKETS - 1 - index) * BUCKET_MS),
    }));
    return { buckets, bucketMs: BUCKET_MS };
  }

  #bucketAt(time: number): Bucket {
    const number = Math.floor(time / BUCKET_MS);
    const bucket = this.#ring[number % BUCKETS] as Bucket;
    const at = number * BUCKET_MS;
    return bucket.at === at ? bucket : Object.assign(bucket, { at, calls: 0, errors: 0 });
  }
}
