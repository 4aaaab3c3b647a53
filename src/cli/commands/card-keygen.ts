import { writeFileSync } from 'node:fs';
import { messageOf } from '../../protocol/errors.ts';
import { generateSigningKey, importSigningKey } from '../../protocol/signing/sign-card.ts';
import { UsageError } from '../exit.ts';
import { printJson, remark } from '../output.ts';

export async function cardKeygenCommand(
  file: string,
  { alg, kid }: { alg: string; kid?: string },
): Promise<void> {
  const jwk = { ...(await generateSigningKey(alg)), ...(kid && { kid }) };
  try {
    writeFileSync(file, `${JSON.stringify(jwk, null, 2)}\n`, { flag: 'wx', mode: 0o600 });
  } catch (error) {
    throw (error as NodeJS.ErrnoException).code === 'EEXIST'
      ? new UsageError(`${file} exists, and a key is never overwritten`)
      : new UsageError(`Cannot write the key to ${file}: ${messageOf(error)}`);
  }
  printJson({ keys: [(await importSigningKey(jwk)).publicJwk] });
  remark(`The private key is in ${file}. Give callers the public key set that was printed.`);
}
