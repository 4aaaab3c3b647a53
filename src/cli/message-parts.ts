import { accessSync, constants, createReadStream, existsSync, statSync } from 'node:fs';
import { basename } from 'node:path';
import { text as readAll } from 'node:stream/consumers';
import mime from 'mime';
import type { AgentClient } from '../client/agent-client.ts';
import { messageOf } from '../protocol/errors.ts';
import { filesParamsOf } from '../protocol/files.ts';
import type { Metadata, Part } from '../protocol/types.ts';
import { readTextFile } from '../server/options/files.ts';
import { isRecord, parseJson } from '../support/json.ts';
import { parseHttpUrl } from '../support/urls.ts';
import { UsageError } from './exit.ts';

/** The flags that make up a message, in the order in which they were given. */
export type PartFlag = [kind: 'text' | 'file' | 'data' | 'media-type', value: string];

/** A file that is read once the agent is known, since that decides how it travels. `-` is standard input. */
interface LocalFile {
  path: string;
  size?: number;
  filename?: string;
  mediaType: string;
}

type PendingPart = Part | LocalFile;

const MAX_INLINE_BYTES = 128 * 1024 * 1024;
/** Room in a request for all but its parts. */
const ENVELOPE_BYTES = 64 * 1024;
const ANY_BYTES = 'application/octet-stream';

export function filePart(source: string): PendingPart {
  const url = parseHttpUrl(source);
  const filename = basename(url?.pathname ?? source);
  const mediaType = mime.getType(filename) ?? ANY_BYTES;
  if (url) return { url: source, ...(filename && { filename }), mediaType };
  try {
    const found = statSync(source);
    if (found.isDirectory()) throw new Error('it is a folder');
    accessSync(source, constants.R_OK);
    return { path: source, size: found.size, filename, mediaType };
  } catch (cause) {
    throw new Error(`Cannot read the file ${source}: ${messageOf(cause)}`, { cause });
  }
}

/** Gives the bytes if there are at most `limit`, and otherwise a stream of them all. A pipe has no size to go by. */
async function readUpTo(
  { path, size = 0 }: LocalFile,
  limit: number,
): Promise<Buffer | AsyncIterable<Buffer>> {
  const stream = path === '-' ? process.stdin : createReadStream(path);
  if (size > limit) return stream;
  const start: Buffer[] = [];
  let length = 0;
  for await (const chunk of stream.iterator({ destroyOnReturn: false })) {
    start.push(chunk);
    length += chunk.length;
    if (length > limit) break;
  }
  if (length <= limit) return Buffer.concat(start);
  return (async function* () {
    yield* start.splice(0);
    yield* stream;
  })();
}

/** Files go in the message while it fits in one request, since any agent can read them there. The rest are uploaded. */
export async function attachFiles(
  agent: AgentClient,
  given: PendingPart[],
  signal?: AbortSignal,
  beside: Part[] = [],
): Promise<Part[]> {
  const requestBytes = Number(filesParamsOf(agent.card)?.maxRequestBytes ?? Number.POSITIVE_INFINITY);
  let room = requestBytes - ENVELOPE_BYTES - Buffer.byteLength(JSON.stringify([given, beside]));
  const parts: Part[] = [];
  for (const part of given) {
    if (!('path' in part)) {
      parts.push(part);
      continue;
    }
    const { path, size: _size, ...description } = part;
    const content = await readUpTo(part, Math.min((room * 3) / 4, MAX_INLINE_BYTES));
    if (Buffer.isBuffer(content)) {
      const raw = content.toString('base64');
      room -= raw.length;
      parts.push({ raw, ...description });
    } else if (agent.files.takesUploads) parts.push(await agent.upload(content, { ...description, signal }));
    else {
      const name = path === '-' ? 'standard input' : `the file ${path}`;
      throw new UsageError(
        `Cannot send ${name}: it is larger than 128 MiB, and the agent takes no uploads. Give a URL in its place`,
      );
    }
  }
  return parts;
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

export async function readParts(flags: PartFlag[]): Promise<PendingPart[]> {
  if (flags.filter(([kind, value]) => value === '-' && kind !== 'media-type').length > 1)
    throw new Error('Standard input can be read only once');
  const parts: PendingPart[] = [];
  for (const [kind, value] of flags) {
    const last = parts.at(-1);
    if (kind === 'text') parts.push({ text: value === '-' ? await readAll(process.stdin) : value });
    else if (kind === 'data') parts.push(await dataPart(value));
    else if (kind === 'file')
      parts.push(value === '-' ? { path: value, mediaType: ANY_BYTES } : filePart(value));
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
