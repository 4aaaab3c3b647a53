import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { LineCounter, parseDocument, visit } from 'yaml';
import { messageOf } from '../../protocol/errors.ts';
import { isPostgresUrl } from '../../store/open-store.ts';
import { IN_MEMORY } from '../../store/sqlite/open.ts';
import { isRecord } from '../../support/json.ts';
import { configFileSchema, readOptions, type ServeOptions } from './options.ts';
import { isUrl } from './upstream.ts';

const MAX_CONFIG_BYTES = 1024 * 1024;

/** `${NAME}` or `${NAME:-default}`. `$${` stands for a plain `${`. */
const REFERENCE = /\$(\$?)\{(\w+)(?::-([^}]*))?\}/g;

function substitute(value: string, env: NodeJS.ProcessEnv, location: () => string): string {
  return value.replace(REFERENCE, (whole, doubled: string, name: string, fallback?: string) => {
    if (doubled) return whole.slice(1);
    const found = env[name] || fallback;
    if (found === undefined) throw new Error(`${location()}: the environment variable ${name} is not set`);
    return found;
  });
}

/**
 * Every scalar is read as text, so that the token `007` and the version `1.0` stay as they were typed.
 * References are filled in after parsing, so a variable can never add structure.
 */
function parse(source: string, env: NodeJS.ProcessEnv): unknown {
  const lineCounter = new LineCounter();
  // Without prettyErrors, a message holds no excerpt, which might show a secret.
  const document = parseDocument(source, {
    schema: 'failsafe',
    customTags: ['null'],
    merge: true,
    prettyErrors: false,
    lineCounter,
  });
  const lineOf = (offset: number) => `line ${lineCounter.linePos(offset).line}`;
  const [problem] = [...document.errors, ...document.warnings];
  if (problem) {
    const line = source.split('\n')[lineCounter.linePos(problem.pos[0]).line - 1] ?? '';
    const hint = /[[{,].*[^"']\$\{/.test(line)
      ? '. Inside brackets or braces, put a reference in quotes'
      : /\b(allow|deny):/.test(line)
        ? '. Put the whole rule in single quotes'
        : '';
    throw new Error(`${lineOf(problem.pos[0])}: ${problem.message.replace(/: .*/s, '')}${hint}`);
  }
  visit(document, {
    Scalar(role, node) {
      if (role === 'key' || typeof node.value !== 'string') return;
      node.value = substitute(node.value, env, () => lineOf(node.range?.[0] ?? 0));
    },
  });
  const content = document.toJS() ?? {};
  // An empty top-level option counts as absent. Empty `rules` or nested options stay errors, as they could let anyone in.
  return isRecord(content)
    ? Object.fromEntries(Object.entries(content).filter(([key, value]) => value !== null || key === 'rules'))
    : content;
}

/** Reads a YAML or JSON file of `serve` options. A path in it is relative to the file. */
export function readConfigFile(file: string, env: NodeJS.ProcessEnv = process.env): ServeOptions {
  let content: unknown;
  try {
    const bytes = readFileSync(file);
    if (bytes.length > MAX_CONFIG_BYTES) throw new Error('it is larger than 1 MiB');
    content = parse(new TextDecoder('utf-8', { fatal: true }).decode(bytes).replace(/\r\n?/g, '\n'), env);
  } catch (cause) {
    throw new Error(`Cannot read ${file}: ${messageOf(cause)}`, { cause });
  }
  const { $schema: _schema, ...options } = readOptions(configFileSchema, content, file);
  const resolvePath = (path: string) => resolve(dirname(file), path);
  const { auth, tls, signing, agents = {} } = options;
  if (
    isRecord(content) &&
    content.store !== undefined &&
    options.store !== IN_MEMORY &&
    !isPostgresUrl(options.store)
  )
    options.store = resolvePath(options.store);
  if (auth !== 'none' && auth?.mtls) auth.mtls.caFile = resolvePath(auth.mtls.caFile);
  if (options.files.folder) options.files.folder = resolvePath(options.files.folder);
  for (const issuer of (auth !== 'none' && auth?.jwt) || [])
    if (issuer.jwksFile) issuer.jwksFile = resolvePath(issuer.jwksFile);
  if (tls) options.tls = { certFile: resolvePath(tls.certFile), keyFile: resolvePath(tls.keyFile) };
  if (signing) signing.keyFiles = signing.keyFiles.map(resolvePath);
  for (const entry of Object.values(agents)) {
    if ('module' in entry) entry.module = resolvePath(entry.module);
    else {
      if (entry.trustedKeys && !isUrl(entry.trustedKeys)) entry.trustedKeys = resolvePath(entry.trustedKeys);
      entry.tls &&= Object.fromEntries(
        Object.entries(entry.tls).map(([name, path]) => [name, resolvePath(path)]),
      );
    }
  }
  return options;
}
