import { existsSync, readFileSync, statSync } from 'node:fs';
import { basename } from 'node:path';
import { buffer, text as readAll } from 'node:stream/consumers';
import mime from 'mime';
import { messageOf } from '../protocol/errors.ts';
import type { Metadata, Part } from '../protocol/types.ts';
import { readTextFile } from '../server/options/files.ts';
import { isRecord, parseJson } from '../support/json.ts';
import { parseHttpUrl } from '../support/urls.ts';

/** The flags that make up a message, in the order in which they were given. */
export type PartFlag = [kind: 'text' | 'file' | 'data' | 'media-type', value: string];

const MAX_FILE_BYTES = 128 * 1024 * 1024;
const TOO_LARGE = 'it is larger than 128 MiB. Give a URL in its place';
const ANY_BYTES = 'application/octet-stream';

export function filePart(source: string): Part {
  const url = parseHttpUrl(source);
  const filename = basename(url?.pathname ?? source);
  const mediaType = mime.getType(filename) ?? ANY_BYTES;
  if (url) return { url: source, ...(filename && { filename }), mediaType };
  try {
    if (statSync(source).size > MAX_FILE_BYTES) throw new Error(TOO_LARGE);
    return { raw: readFileSync(source, 'base64'), filename, mediaType };
  } catch (cause) {
    throw new Error(`Cannot read the file ${source}: ${messageOf(cause)}`, { cause });
  }
}

async function pipedFilePart(): Promise<Part> {
  const bytes = await buffer(process.stdin);
  if (bytes.length > MAX_FILE_BYTES) throw new Error(`Cannot read standard input: ${TOO_LARGE}`);
  return { raw: bytes.toString('base64'), mediaType: ANY_BYTES };
}

async function dataPart(source: string): Promise<Part> {
  const isInline = /^\s*[[{]/.test(source) || (parseJson(source) !== undefined && !existsSync(source));
  const json =
    source === '-' ? await readAll(process.stdin) : isInline ? source : readTextFile(source, 'the data');
  try {
    return { data: JSON.parse(json) };
  } catch (cause) {
    throw new Error(`--data ${isInline ? '' : `${source} `}is not JSON: ${messageOf(cause)}`, { cause });
  }
}

export async function readParts(flags: PartFlag[]): Promise<Part[]> {
  if (flags.filter(([kind, value]) => value === '-' && kind !== 'media-type').length > 1)
    throw new Error('Standard input can be read only once');
  const parts: Part[] = [];
  for (const [kind, value] of flags) {
    const last = parts.at(-1);
    if (kind === 'text') parts.push({ text: value === '-' ? await readAll(process.stdin) : value });
    else if (kind === 'data') parts.push(await dataPart(value));
    else if (kind === 'file') parts.push(value === '-' ? await pipedFilePart() : filePart(value));
    else if (last) last.mediaType = value;
    else throw new Error('--media-type goes after the part that it describes');
  }
  return parts;
}

export function objectIn(json: string | undefined, flag: string): Metadata | undefined {
  const value = json === undefined ? undefined : parseJson(json);
  if (json === undefined || isRecord(value)) return value as Metadata | undefined;
  throw new Error(`${flag} takes a JSON object`);
}
