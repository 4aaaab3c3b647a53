import { parseCard } from '../../protocol/read-card.ts';
import { signCard } from '../../protocol/signing/sign-card.ts';
import { readSigningKey, readTextFile } from '../../server/options/files.ts';
import { asUsage } from '../exit.ts';
import { printJson } from '../output.ts';

export async function cardSignCommand(file: string, flags: { key: string[]; jku?: string }): Promise<void> {
  const { document } = await asUsage(() => parseCard(readTextFile(file, 'the card'), file));
  const keys = await asUsage(() => Promise.all(flags.key.map(readSigningKey)));
  printJson(await signCard(document, keys, flags.jku));
}
