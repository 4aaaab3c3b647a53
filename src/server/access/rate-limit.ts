import { LRUCache } from 'lru-cache';
import { A2AError } from '../../protocol/errors.ts';
import { type Caller, ownerOf } from '../../protocol/service.ts';

/** A token bucket for each key, which holds one minute's worth. Each replica counts on its own. */
export function rateLimiter(perMinute: number, message: string): (key: string) => void {
  const msEach = 60_000 / perMinute;
  const fullAt = new LRUCache<string, number>({ max: 100_000 });
  return (key) => {
    const now = performance.now();
    const next = Math.max(fullAt.get(key) ?? 0, now) + msEach;
    const waitMs = Math.floor(next - now - 60_000);
    if (waitMs > 0) {
      throw new A2AError('RESOURCE_EXHAUSTED', message, { retryAfterSeconds: Math.ceil(waitMs / 1000) });
    }
    fullAt.set(key, next);
  };
}

export function callerRateLimiter(perMinute: number): (caller: Caller) => void {
  const count = rateLimiter(perMinute, `The caller is at its limit of ${perMinute} requests a minute`);
  return (caller) => count(ownerOf(caller));
}
