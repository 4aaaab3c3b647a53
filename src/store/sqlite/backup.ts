import { closeSync, fsyncSync, openSync, rmSync } from 'node:fs';
import { openUnchanged } from './open.ts';

/** Copies a store as it is at one moment, while servers go on writing to it. It neither migrates nor overwrites anything. */
export function backUp(path: string, target: string): void {
  const db = openUnchanged(path);
  try {
    const file = openSync(target, 'wx', 0o600);
    try {
      db.prepare('VACUUM INTO ?').run(target);
      fsyncSync(file);
    } catch (error) {
      rmSync(target);
      throw error;
    } finally {
      closeSync(file);
    }
  } finally {
    db.close();
  }
}
