import { type Command, InvalidArgumentError, Option } from 'commander';
import { VERSIONS, type Version } from '../protocol/version-names.ts';

export const BINDING_OF_FLAG = { jsonrpc: 'JSONRPC', rest: 'HTTP+JSON', grpc: 'GRPC' } as const;

export interface ConnectionFlags {
  bearer?: string;
  apiKey?: string;
  basic?: string;
  oauthClient?: string;
  oauthIssuer?: string;
  oauthTokenUrl?: string;
  oauthScope?: string[];
  oauthAudience?: string;
  oauthResource?: string;
  tlsCa?: string;
  tlsCert?: string;
  tlsKey?: string;
  trustedKeys?: string;
  a2aVersion?: Version;
  extension?: string[];
  header?: string[];
  trustedOrigin?: string[];
  transport?: keyof typeof BINDING_OF_FLAG;
  timeout?: number;
  output: 'text' | 'json';
}

export const collect = (value: string, earlier: string[] = []) => [...earlier, value];

const SECONDS_IN = { ms: 0.001, s: 1, m: 60, h: 3600 };

export function seconds(text: string): number {
  const [, number, unit = 's'] = /^([\d.]+)(ms|s|m|h)?$/.exec(text) ?? [];
  const value = Number(number) * SECONDS_IN[unit as keyof typeof SECONDS_IN];
  if (value > 0 && value < 2 ** 31 / 1000) return value;
  throw new InvalidArgumentError('Expected seconds, or a time such as 500ms or 5m.');
}

export function count(text: string): number {
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Expected a whole number.');
}

/** An unset shell variable would otherwise begin a new task unnoticed. */
export function nonEmpty(text: string): string {
  if (text) return text;
  throw new InvalidArgumentError('It is empty.');
}

export const secret = (flags: string, help: string, variable: string) =>
  new Option(flags, help).env(variable);
export const choice = (flags: string, help: string, values: readonly string[]) =>
  new Option(flags, help).choices(values);

/** The version that has generations and a timeline. */
const TIMELINE_VERSION = '1.1';

/** Adds a flag that only A2A 1.1 has. It selects that version, and cannot go with another. */
export function addPreviewFlag(command: Command, flags: string, help: string, parse?: typeof count): Command {
  const option = new Option(flags, `A2A ${TIMELINE_VERSION}: ${help}`).implies({
    a2aVersion: TIMELINE_VERSION,
  });
  return command.addOption(parse ? option.argParser(parse) : option).hook('preAction', () => {
    const { a2aVersion, [option.attributeName()]: given } = command.opts();
    if (given !== undefined && a2aVersion !== TIMELINE_VERSION)
      command.error(`error: ${option.long} needs --a2a-version ${TIMELINE_VERSION}`);
  });
}

export const TIMELINE_LENGTH_FLAG = [
  '--timeline-length <n>',
  'only the latest entries of the timeline',
  count,
] as const;

export function outputOption(formats = ['text', 'json']): Option {
  return choice('-o, --output <format>', 'the form of the output', formats).default('text');
}

/** The flags of every command that calls an agent. Help shows them after the command's own. */
export function withConnectionFlags(command: Command, formats?: string[]): Command {
  return command
    .addOption(outputOption(formats))
    .optionsGroup('Connection:')
    .addOption(secret('--bearer <token>', 'a bearer token', 'TASUKI_BEARER'))
    .addOption(secret('--api-key <key>', 'an API key', 'TASUKI_API_KEY'))
    .addOption(secret('--basic <user:password>', 'HTTP Basic credentials', 'TASUKI_BASIC'))
    .addOption(
      secret('--oauth-client <id:secret>', 'client credentials to get a token with', 'TASUKI_OAUTH_CLIENT'),
    )
    .option('--oauth-issuer <url>', 'the provider that may be sent the client credentials')
    .option('--oauth-token-url <url>', "that provider's token endpoint, in place of its issuer")
    .option('--oauth-scope <scope>', "a scope to ask for, in place of the card's; may be repeated", collect)
    .option('--oauth-audience <audience>', 'the audience to ask for')
    .option('--oauth-resource <uri>', 'the resource to ask for')
    .option('--tls-ca <file>', "the authority that signed the server's certificate")
    .option('--tls-cert <file>', 'a client certificate')
    .option('--tls-key <file>', 'its private key')
    .option('--trusted-keys <file-or-url>', 'a JWK or key set, one of whose keys must have signed the card')
    .option('--extension <uri>', 'an extension to ask for; may be repeated', collect)
    .addOption(choice('--a2a-version <version>', 'the only version to use', VERSIONS))
    .option('-H, --header <name:value>', 'a header to send; may be repeated', collect)
    .option(
      '--trusted-origin <origin>',
      'another origin that may be sent the credentials; may be repeated',
      collect,
    )
    .addOption(choice('--transport <binding>', 'the only binding to use', Object.keys(BINDING_OF_FLAG)))
    .option('--timeout <time>', 'give up after this long, such as 30 or 5m', seconds)
    .optionsGroup('Options:');
}

/** A command whose first argument is an agent's address. */
export function agentCommand(
  parent: Command,
  name: string,
  description: string,
  formats?: string[],
): Command {
  return withConnectionFlags(parent.command(name), formats)
    .description(description)
    .argument('<url>', "the agent's address, or its card's");
}
