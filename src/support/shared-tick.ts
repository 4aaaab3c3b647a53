import { setImmediate } from 'node:timers/promises';

let next: Promise<void> | undefined;

function reset(): void {
  next = undefined;
}

/**
 * Like `setImmediate`, but all who wait resume together, and then take turns at each `await`. Work that is alike thus
 * runs stage by stage, with its code in the processor's caches, which costs far less than running each piece whole.
 */
export function sharedTick(): Promise<void> {
  next ??= setImmediate().then(reset);
  return next;
}
