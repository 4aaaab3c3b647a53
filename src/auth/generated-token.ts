import { randomBytes } from 'node:crypto';
import { existsSync, linkSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { keepOutOfGit } from '../support/keep-out-of-git.ts';

export interface GeneratedToken {
  token: string;
  /** Absent if no file has it. */
  file?: string;
  isNew: boolean;
}

export const freshToken = () => `tsk_${randomBytes(24).toString('base64url')}`;

/** The file appears whole or not at all. */
function write(file: string, token: string, publish: (draft: string, file: string) => void): void {
  keepOutOfGit(dirname(file));
  const draft = `${file}.${process.pid}`;
  writeFileSync(draft, `${token}\n`, { mode: 0o600, flush: true });
  try {
    publish(draft, file);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
  } finally {
    rmSync(draft, { force: true });
  }
}

/** Reads the token in a file, and creates it if needed. Processes that start together get the same token. */
export function tokenInFile(file: string): GeneratedToken {
  const fresh = freshToken();
  if (!existsSync(file)) write(file, fresh, linkSync);
  const token = readFileSync(file, 'utf8').trim();
  if (!/^[!-~]+$/.test(token))
    throw new Error(`${file} does not hold a token. Delete it to have a new one made.`);
  return { token, file, isNew: token === fresh };
}

/** Writes a copy of a token that is stored elsewhere. Returns nothing if that fails, as on a read-only disk. */
export function copyToFile(token: string, file: string): string | undefined {
  try {
    write(file, token, renameSync);
    return file;
  } catch {
    return undefined;
  }
}
