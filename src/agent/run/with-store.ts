import type { Turn } from '../../runtime/driver.ts';

/** Calls the store, and tries again through a short outage. If the store stays down, the turn is aborted and this rejects. */
export function withStoreOf<Result>(turn: Turn, call: () => Promise<Result>): Promise<Result> {
  return turn.withRetry(call).catch((error) => {
    if (!turn.over) turn.loseStore(error);
    throw error;
  });
}
