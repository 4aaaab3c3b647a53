import { randomBytes } from 'node:crypto';
import { existsSync, linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';

export interface GeneratedToken {
  token: string;
  /** Absent if the token lasts only as long as the process. */
  file?: string;
  isNew: boolean;
}

/** The file appears whole or not at all, and of two processes that start together, one wins. */
function createOnce(file: string, content: string): void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  const draft = `${file}.${process.pid}`;
  writeFileSync(draft, content, { mode: 0o600, flush: true });
  try {
    linkSync(draft, file);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
  } finally {
    rmSync(draft);
  }
}

/** The token that stands in when no authentication is configured. */
export function generatedToken(file: string | undefined): GeneratedToken {
  const fresh = `tsk_${randomBytes(24).toString('base64url')}`;
  if (file === undefined) return { token: fresh, isNew: true };
  if (!existsSync(file)) createOnce(file, `${fresh}\n`);
  const token = readFileSync(file, 'utf8').trim();
  if (!/^[!-~]+$/.test(token))
    throw new Error(`${file} does not hold a token. Delete it to have a new one made.`);
  return { token, file, isNew: token === fresh };
}
