import { connect, findCard } from '../../client/connect.ts';
import { describeUrl } from '../../support/urls.ts';
import { connectOptions } from '../connect-options.ts';
import type { ConnectionFlags } from '../connection-flags.ts';
import { printJson, remark } from '../output.ts';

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
