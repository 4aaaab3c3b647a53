import type { FileDescription } from '../protocol/files.ts';
import { escaped, unescaped } from './escape.ts';

export interface NewFile extends FileDescription {
  id: string;
  agent: string;
  owner: string;
  /** Names what the file was made from, so that a second attempt finds the first one's work. */
  source?: string;
}

export interface StoredFile extends NewFile {
  size: number;
  sha256: string;
}

export interface FileReads {
  setting(name: string): Promise<string | undefined>;
  /** Finds a file that is ready, and that a task refers to or that has not expired. */
  find(by: 'id' | 'source', value: string): Promise<StoredFile | undefined>;
}

/**
 * The rows that say which files exist. A row is `pending` before any byte is written, and `deleted` before any is
 * removed, so no bytes are ever without a row. A task refers to each of its owner's files that its events name.
 */
export interface FileStore extends FileReads {
  begin(file: NewFile, ttlMs: number): Promise<void>;
  /** These two resolve to false if the file has been deleted. */
  progress(id: string, size: number, ttlMs: number): Promise<boolean>;
  finish(id: string, sha256: string, ttlMs: number): Promise<boolean>;
  /** Keeps an owner's file for at least this long. Resolves to false if there is no such file. */
  hold(id: string, owner: string, ttlMs: number): Promise<boolean>;
  /** The size of an owner's files, and how many of them no task refers to. */
  usage(owner: string): Promise<{ bytes: number; unused: number }>;
  /** Makes a file that was not finished expire now. */
  abandon(id: string): Promise<void>;
  /** Makes an owner's files, at every tenant, expire now. Resolves to how many. */
  erase(owner: string): Promise<number>;
  expired(limit: number): Promise<{ id: string; isWhole: boolean }[]>;
  /** Resolves to false if the file has been put to use since it was listed as expired. */
  markDeleted(id: string): Promise<boolean>;
  delete(id: string): Promise<void>;
}

type Statement = <Row>(sql: string, values: (string | number | null)[]) => Promise<Row[]>;

/** Both databases run the same statements. They have `$1` for a value, `NOW` for the time, and PostgreSQL's table names. */
export interface FileSql {
  read: Statement;
  write: Statement;
}

interface FileRow extends Pick<StoredFile, 'id' | 'agent' | 'owner' | 'size' | 'sha256'> {
  filename: string | null;
  media_type: string | null;
}

const IS_KEPT = '(refs > 0 OR expires_at > NOW)';
const IS_EXPIRED = 'refs = 0 AND expires_at <= NOW';

const orNull = (text: string | undefined) => (text === undefined ? null : escaped(text));

export function fileReads(read: Statement): FileReads {
  return {
    setting: async (name) =>
      (await read<{ value: string }>('SELECT value FROM tasuki_settings WHERE name = $1', [name]))[0]?.value,
    async find(by, value) {
      const sql = `SELECT * FROM tasuki_files WHERE ${by} = $1 AND state = 'ready' AND ${IS_KEPT} LIMIT 1`;
      const [row] = await read<FileRow>(sql, [value]);
      if (!row) return undefined;
      const { id, size, sha256 } = row;
      const [filename, mediaType] = [row.filename, row.media_type].map((text) =>
        text ? unescaped(text) : undefined,
      );
      return {
        id,
        size,
        sha256,
        filename,
        mediaType,
        agent: unescaped(row.agent),
        owner: unescaped(row.owner),
      };
    },
  };
}

export function fileStore({ read, write }: FileSql): FileStore {
  const update = async (change: string, ...values: (string | number)[]) =>
    (await write(`UPDATE tasuki_files SET ${change} RETURNING id`, values)).length;
  const EXTEND = 'expires_at = NOW + $3 WHERE id = $1';
  const GONE = "state = 'deleted', refs = 0, expires_at = 0, filename = NULL";
  return {
    ...fileReads(read),
    async begin({ id, agent, owner, filename, mediaType, source }, ttlMs) {
      await write(
        `INSERT INTO tasuki_files (id, agent, owner, filename, media_type, source, expires_at)
         VALUES ($1, $2, $3, $4, $5, $6, NOW + $7) ON CONFLICT (id) DO NOTHING`,
        [id, ...[agent, owner, filename, mediaType, source].map(orNull), ttlMs],
      );
    },
    progress: async (id, size, ttlMs) =>
      (await update(`size = $2, ${EXTEND} AND state = 'pending'`, id, size, ttlMs)) > 0,
    finish: async (id, sha256, ttlMs) =>
      (await update(`state = 'ready', sha256 = $2, ${EXTEND} AND state <> 'deleted'`, id, sha256, ttlMs)) > 0,
    async hold(id, owner, ttlMs) {
      const change = `expires_at = CASE WHEN expires_at > NOW + $3 THEN expires_at ELSE NOW + $3 END
        WHERE id = $1 AND owner = $2 AND state = 'ready' AND ${IS_KEPT}`;
      return (await update(change, id, escaped(owner), ttlMs)) > 0;
    },
    async usage(owner) {
      const [usage = { bytes: 0, unused: 0 }] = await read<{ bytes: number; unused: number }>(
        `SELECT CAST(coalesce(sum(size), 0) AS bigint) AS bytes, count(*) FILTER (WHERE refs = 0) AS unused
         FROM tasuki_files WHERE owner = $1 AND ${IS_KEPT}`,
        [escaped(owner)],
      );
      return usage;
    },
    abandon: async (id) => void (await update(`${GONE} WHERE id = $1`, id)),
    // A semicolon follows a colon in byte order, so the range holds the owner's tenants.
    erase: (owner) =>
      update(
        `${GONE} WHERE owner = $1 OR owner > $2 AND owner < $3`,
        ...['', ':', ';'].map((end) => escaped(owner + end)),
      ),
    async expired(limit) {
      const sql = `SELECT id, sha256 FROM tasuki_files WHERE ${IS_EXPIRED} LIMIT CAST($1 AS integer)`;
      return (await read<FileRow>(sql, [limit])).map(({ id, sha256 }) => ({ id, isWhole: sha256 !== null }));
    },
    markDeleted: async (id) => (await update(`${GONE} WHERE id = $1 AND ${IS_EXPIRED}`, id)) > 0,
    delete: async (id) => void (await write('DELETE FROM tasuki_files WHERE id = $1', [id])),
  };
}
