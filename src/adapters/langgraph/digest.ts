import { createHash } from 'node:crypto';

/** 132 bits of a text's hash. Stored tasks and threads depend on it. */
export const digestOf = (text: string) => createHash('sha256').update(text).digest('base64url').slice(0, 22);
