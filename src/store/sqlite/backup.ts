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

/** The files that a store has at this moment, and the value of one of its settings. A store of an old format has neither. */
export function listFiles(
  path: string,
  setting: string,
): { value?: string; files: { id: string; size: number }[] } {
  const db = openUnchanged(path);
  try {
    const { value } =
      db.prepare<{ value: string }>('SELECT value FROM settings WHERE name = ?').get(setting) ?? {};
    const sql = "SELECT id, size FROM files WHERE state = 'ready'";
    return { value, files: value === undefined ? [] : db.prepare<{ id: string; size: number }>(sql).all() };
  } finally {
    db.close();
  }
}
