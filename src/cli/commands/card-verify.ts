import { findCard } from '../../client/connect.ts';
import { parseCard } from '../../protocol/read-card.ts';
import { readTextFile } from '../../server/options/files.ts';
import { parseHttpUrl } from '../../support/urls.ts';
import { connectOptions } from '../connect-options.ts';
import type { ConnectionFlags } from '../connection-flags.ts';
import { asUsage, UsageError } from '../exit.ts';
import { print, printJson } from '../output.ts';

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
