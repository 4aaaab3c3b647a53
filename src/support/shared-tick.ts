import { setImmediate } from 'node:timers/promises';

/** A larger group gains little, and the store's thread would wait longer for its first writes. */
const GROUP_SIZE = 12;

let group: Promise<void> | undefined;
let members = 0;

/**
 * Like `setImmediate`, but those who wait resume in groups, and alternate at each `await`. Work that is alike thus
 * runs stage by stage, with its code in the processor's caches, which costs far less than running each piece whole.
 */
export function sharedTick(): Promise<void> {
  if (group && ++members <= GROUP_SIZE) return group;
  const tick: Promise<void> = setImmediate().then(() => {
    if (group === tick) group = undefined;
  });
  [group, members] = [tick, 1];
  return tick;
}
