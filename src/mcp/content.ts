import { isUtf8 } from 'node:buffer';
import type { ContentBlock } from '@modelcontextprotocol/server';
import { describeConfirmation } from '../protocol/lenient/confirmations.ts';
import { isReasoning } from '../protocol/lenient/reasoning.ts';
import { joinChunks } from '../protocol/parts.ts';
import type { Artifact, Message, Part } from '../protocol/types.ts';
import { essenceOf } from '../support/media-types.ts';
import { shorten } from '../support/text.ts';

/** Text and data are in a result twice, and the official client hangs up on a stdio message of 10 MB. */
export const MAX_CONTENT_BYTES = 4 * 1024 * 1024;
const EXCERPT_LENGTH = 100_000;

/** A model reads structured content as text, in which a large blob would only use up its context. */
const MAX_BASE64_LENGTH = 16 * 1024;
const MAX_FILES = 100;

/** In the metadata of an artifact that has lost parts on its way here. */
export const CUT = 'tasuki/cut';

export const isCut = ({ metadata }: Output) => metadata?.[CUT] === true;
export const excerptOf = (text: string) => `${text.slice(0, EXCERPT_LENGTH)}…`;

const TEXTUAL = /^text\/|[/+](json|xml|yaml)$/;

export type Output = Artifact | Message;

/** A returned file, for a host that reads only structured content. */
interface FileEntry {
  name: string;
  mediaType?: string;
  url?: string;
  /** In bytes, for a file that came in the answer. */
  size?: number;
  text?: string;
  base64?: string;
}

export interface Content {
  blocks: ContentBlock[];
  /** The text parts and the data parts once more, for hosts that read only structured content. */
  texts: string[];
  data: unknown[];
  files: FileEntry[];
}

export const textBlock = (text: string): ContentBlock => ({ type: 'text', text });

/** A model can read a resource's text, but not its blob. Text in another encoding stays whole as a blob. */
function fileBlock(raw: string, mimeType: string, uri: string): ContentBlock {
  const bytes = Buffer.from(raw, 'base64');
  const type = essenceOf(mimeType);
  const [kind] = type.split('/');
  const isText = TEXTUAL.test(type) && isUtf8(bytes);
  if (!isText && (kind === 'image' || kind === 'audio'))
    return { type: kind, mimeType, data: bytes.toString('base64') };
  const body = isText ? { text: bytes.toString() } : { blob: bytes.toString('base64') };
  return { type: 'resource', resource: { uri, mimeType, ...body } };
}

const fileNameOf = (part: Part, output: Output) =>
  part.filename || ('name' in output && output.name) || 'file';

/** `block` is absent for a file that the result has no room for. */
function fileEntry(part: Part, output: Output, block?: ContentBlock): FileEntry {
  const { raw, url, mediaType } = part;
  const entry = {
    name: shorten(fileNameOf(part, output), 255),
    ...(mediaType && { mediaType: shorten(mediaType, 255) }),
  };
  if (raw === undefined) return block ? { ...entry, url } : entry;
  const size = Buffer.byteLength(raw, 'base64');
  if (block?.type === 'resource' && 'text' in block.resource)
    return { ...entry, size, text: block.resource.text };
  return { ...entry, size, ...(block && raw.length <= MAX_BASE64_LENGTH && { base64: raw }) };
}

function blockOf(part: Part, output: Output, index: number): ContentBlock {
  if (part.text !== undefined) return textBlock(part.text);
  const name = fileNameOf(part, output);
  if (part.url !== undefined) return { type: 'resource_link', uri: part.url, name, mimeType: part.mediaType };
  if (part.raw === undefined) return textBlock(JSON.stringify(part.data));
  const uri = new URL(`a2a:/${index}/${name.replace(/[/?#%]/g, '_')}`).href;
  return fileBlock(part.raw, part.mediaType || 'application/octet-stream', uri);
}

/** Converts block types that the client's revision lacks, because one such block makes it refuse the whole result. */
export function inRevision(revision: string, block: ContentBlock): ContentBlock {
  if (block.type === 'resource_link' && revision < '2025-06-18')
    return textBlock(`${block.name}: ${block.uri}`);
  if (block.type !== 'audio' || revision >= '2025-03-26') return block;
  return { type: 'resource', resource: { uri: 'a2a:/audio', mimeType: block.mimeType, blob: block.data } };
}

/** Parts as MCP content. A link is passed on, never fetched. */
export function contentOf(outputs: Output[]): Content {
  const content: Content = { blocks: [], texts: [], data: [], files: [] };
  let [room, tooLarge] = [MAX_CONTENT_BYTES, 0];
  const add = (part: Part, output: Output): boolean => {
    const block = blockOf(part, output, content.blocks.length);
    const bytes = Buffer.byteLength(JSON.stringify(block));
    const isFile = part.raw !== undefined || part.url !== undefined;
    if (isFile && content.files.length < MAX_FILES)
      content.files.push(fileEntry(part, output, bytes > room ? undefined : block));
    if (bytes > room) return false;
    room -= bytes;
    content.blocks.push(block);
    if (part.text !== undefined) content.texts.push(part.text);
    if (part.data !== undefined) content.data.push(part.data);
    return true;
  };
  for (const output of outputs) {
    const before = tooLarge;
    const shown = output.parts.filter((part) => !isReasoning(part));
    for (const part of 'artifactId' in output ? joinChunks(shown) : shown) {
      const question = describeConfirmation(part);
      if (question) add({ text: question }, output);
      if (part.text === '' || add(part, output)) continue;
      tooLarge++;
      if (part.text) add({ text: excerptOf(part.text) }, output);
    }
    if (tooLarge === before && isCut(output)) tooLarge++;
  }
  if (tooLarge > 0) {
    const note = `A result holds 4 MiB, so ${outputs.some(isCut) ? 'at least ' : ''}${tooLarge} of the parts had to be cut or left out. An A2A client can read them whole.`;
    content.blocks.push(textBlock(note));
    content.texts.push(note);
  }
  return content;
}
