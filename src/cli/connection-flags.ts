import { type Command, InvalidArgumentError, Option } from 'commander';
import { parseHttpUrl } from '../client/addresses.ts';
import type { ConnectOptions } from '../client/options.ts';
import { A2AError } from '../protocol/errors.ts';
import { UsageError } from './exit.ts';

const BINDINGS = { jsonrpc: 'JSONRPC', rest: 'HTTP+JSON' } as const;

export interface ConnectionFlags {
  bearer?: string;
  apiKey?: string;
  header?: string[];
  trustOrigin?: string[];
  transport?: keyof typeof BINDINGS;
  timeout?: number;
  output: 'text' | 'json';
}

const collect = (value: string, earlier: string[] = []) => [...earlier, value];

function seconds(text: string): number {
  const value = Number(text.replace(/s$/, ''));
  if (value > 0 && value < 2 ** 31 / 1000) return value;
  throw new InvalidArgumentError('Expected a number of seconds.');
}

/** The flags of every command that calls an agent. */
export function withConnectionFlags(command: Command): Command {
  return command
    .addOption(new Option('--bearer <token>', 'a bearer token').env('TASUKI_BEARER'))
    .addOption(new Option('--api-key <key>', 'an API key').env('TASUKI_API_KEY'))
    .option('-H, --header <name:value>', 'a header to send; may be repeated', collect)
    .option(
      '--trust-origin <origin>',
      'another origin that may be sent the credentials; may be repeated',
      collect,
    )
    .addOption(
      new Option('--transport <binding>', "the binding to use (default: the card's first)").choices(
        Object.keys(BINDINGS),
      ),
    )
    .option('--timeout <seconds>', 'give up after this long', seconds)
    .addOption(
      new Option('-o, --output <format>', 'the form of the output').choices(['text', 'json']).default('text'),
    );
}

function headerOf(line: string): [string, string] {
  const [, name, value] = /^([\w-]+):\s*(.*)$/.exec(line) ?? [];
  if (name === undefined || value === undefined) throw new UsageError('--header takes "Name: value"');
  return [name, value];
}

function deadline(timeoutSeconds: number): AbortSignal {
  const controller = new AbortController();
  const giveUp = () => controller.abort(new A2AError('TIMEOUT', `Gave up after ${timeoutSeconds} s`));
  setTimeout(giveUp, timeoutSeconds * 1000).unref();
  return controller.signal;
}

/** Checks the address too. The time limit starts now. */
export function connectOptions(url: string, flags: ConnectionFlags): ConnectOptions {
  const bad = [url, ...(flags.trustOrigin ?? [])].find((address) => !parseHttpUrl(address));
  if (bad !== undefined)
    throw new UsageError(`Expected a URL that begins with http:// or https://, not ${JSON.stringify(bad)}`);
  return {
    bearer: flags.bearer,
    apiKey: flags.apiKey,
    headers: Object.fromEntries((flags.header ?? []).map(headerOf)),
    trustedOrigins: flags.trustOrigin,
    bindings: flags.transport && [BINDINGS[flags.transport]],
    signal: flags.timeout === undefined ? undefined : deadline(flags.timeout),
  };
}
