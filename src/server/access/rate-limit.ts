import { LRUCache } from 'lru-cache';
import { A2AError } from '../../protocol/errors.ts';
import { type Caller, ownerOf } from '../../protocol/service.ts';

/** A token bucket for each caller, which holds one minute's requests. Each replica counts on its own. */
export function rateLimiter(perMinute: number): (caller: Caller) => void {
  const msEach = 60_000 / perMinute;
  const fullAt = new LRUCache<string, number>({ max: 100_000 });
  return (caller) => {
    const [owner, now] = [ownerOf(caller), performance.now()];
    const next = Math.max(fullAt.get(owner) ?? 0, now) + msEach;
    const waitMs = Math.floor(next - now - 60_000);
    if (waitMs > 0) {
      throw new A2AError(
        'RESOURCE_EXHAUSTED',
        `The caller is at its limit of ${perMinute} requests a minute`,
        { retryAfterSeconds: Math.ceil(waitMs / 1000) },
      );
    }
    fullAt.set(owner, next);
  };
}
