import { writeFileSync } from 'node:fs';
import { connect, findCard } from '../../client/connect.ts';
import { messageOf } from '../../protocol/errors.ts';
import { parseCard } from '../../protocol/read-card.ts';
import { generateSigningKey, importSigningKey, signCard } from '../../protocol/signing/sign-card.ts';
import { readSigningKey, readTextFile } from '../../server/options/files.ts';
import { describeUrl, parseHttpUrl } from '../../support/urls.ts';
import { connectOptions } from '../connect-options.ts';
import type { ConnectionFlags } from '../connection-flags.ts';
import { asUsage, UsageError } from '../exit.ts';
import { print, printJson, remark } from '../output.ts';

/** A card is JSON in either form of output, as it was served, so that it can be saved and verified. */
export async function cardGetCommand(
  url: string,
  flags: ConnectionFlags & { extended?: boolean },
): Promise<void> {
  const options = await connectOptions(flags, url);
  if (flags.extended) return printJson(await (await connect(url, options)).getExtendedCard(options));
  const found = await findCard(url, options);
  printJson(found.document);
  if (flags.output === 'text') remark(`From ${describeUrl(found.url ?? url)}`);
}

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

export async function cardSignCommand(file: string, flags: { key: string[]; jku?: string }): Promise<void> {
  const { document } = await asUsage(() => parseCard(readTextFile(file, 'the card'), file));
  const keys = await asUsage(() => Promise.all(flags.key.map(readSigningKey)));
  printJson(await signCard(document, keys, flags.jku));
}

export async function cardVerifyCommand(card: string, flags: ConnectionFlags): Promise<void> {
  if (!flags.trustedKeys)
    throw new UsageError('Name the keys to trust with --trusted-keys. Those that a card names prove nothing');
  const target =
    parseHttpUrl(card) ?? (await asUsage(() => parseCard(readTextFile(card, 'the card'), card).document));
  const { signature } = await findCard(target, await connectOptions(flags));
  if (flags.output === 'json') return printJson(signature);
  print(`Signed by the key ${signature?.kid}, over the ${signature?.form} form of the card.\n`);
  if (signature?.unsigned.length) print(`The signature does not cover: ${signature.unsigned.join(', ')}\n`);
}
