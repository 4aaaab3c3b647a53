import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tempFolder } from '../../../test/support/folders.ts';
import { openDatabase } from './driver.ts';
import { openMigrated } from './open.ts';

test.each([
  [{}, 2],
  [{ synchronous: 'normal' }, 1],
])('%o opens in WAL mode with synchronous=%i', (options, synchronous) => {
  const db = openMigrated(join(tempFolder(), 'new/tasks.db'), options);
  expect({ ...db.prepare('SELECT * FROM pragma_journal_mode, pragma_synchronous').get() }).toEqual({
    journal_mode: 'wal',
    synchronous,
  });
  db.close();
});

test.each([
  ['a newer Tasuki wrote it in format 99', (path) => openMigrated(path, {}), 'PRAGMA user_version = 99'],
  ['it is the database of another program', openDatabase, 'CREATE TABLE recipes (name TEXT)'],
])('a file is refused and left unchanged if %s', (words, open, sql) => {
  const path = join(tempFolder(), 'tasks.db');
  const db = open(path);
  db.exec(sql);
  db.close();
  const before = readFileSync(path);
  expect(() => openMigrated(path, {})).toThrow(words);
  expect(readFileSync(path).equals(before)).toBe(true);
});

test('a file that is no database is named', () => {
  const path = join(tempFolder({ 'notes.txt': 'Buy milk. '.repeat(50) }), 'notes.txt');
  expect(() => openMigrated(path, {})).toThrow(`Cannot open the store ${path}`);
});
