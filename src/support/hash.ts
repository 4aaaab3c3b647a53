import crypto from 'node:crypto';

function hashInSteps(
  algorithm: string,
  data: crypto.BinaryLike,
  encoding: BufferEncoding | 'buffer' = 'hex',
) {
  const digest = crypto.createHash(algorithm).update(data).digest();
  return encoding === 'buffer' ? digest : digest.toString(encoding);
}

/** Node's `crypto.hash`, which 21.0 to 21.6 lack. */
export const hash: typeof crypto.hash = crypto.hash ?? hashInSteps;
