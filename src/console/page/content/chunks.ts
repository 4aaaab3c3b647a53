/** Puts an artifact's parts together. A2A does not say which parts are chunks of one file, so their names and types decide. */
import mime from 'mime/lite';
import { isReasoning } from '../../../protocol/lenient/reasoning.ts';
import type { Part } from '../../../protocol/types.ts';
import { essenceOf } from '../../../support/media-types.ts';

/** How PNG, JPEG, GIF, RIFF, PDF and ZIP files begin, in base64. */
const FILE_START = /^(?:iVBORw0K|\/9j\/|R0lGOD|UklGR|JVBERi|UEsDB)/;
const ZIP_START = 'UEsDB';
/** How the last record of a ZIP file begins, and its size with a short comment. */
const ZIP_END = 'PK\x05\x06';
const ZIP_END_BYTES = 256;

const appended = new WeakSet<Part>();

/** Notes that the first of these parts came as the next chunk of its artifact. */
export function markAsAppended([first]: Part[]): void {
  if (first) appended.add(first);
}

/** One text, file or value. `first` describes it, and `parts` hold its content. */
export interface Piece {
  first: Part;
  parts: Part[];
}

const kindOf = ({ text, raw }: Part) => (text !== undefined ? 'text' : raw !== undefined ? 'raw' : undefined);

/** An archive holds other files, and its writer often begins a chunk with one of them or with an entry's header. */
function beginsAnotherFile(part: Part, { first: { raw: start = '' }, parts }: Piece): boolean {
  if (!FILE_START.test(part.raw ?? '')) return false;
  if (start.startsWith(ZIP_START))
    return atob(parts.at(-1)?.raw ?? '')
      .slice(-ZIP_END_BYTES)
      .includes(ZIP_END);
  return FILE_START.test(start) || !appended.has(part);
}

function continues(part: Part, piece: Piece): boolean {
  const { first } = piece;
  const kind = kindOf(part);
  if (!kind || kind !== kindOf(first) || isReasoning(part) !== isReasoning(first)) return false;
  if (part.mediaType && part.mediaType !== first.mediaType) return false;
  if (part.filename) return part.filename === first.filename;
  if (kind === 'raw') return !beginsAnotherFile(part, piece);
  // Plain text after a file may be a remark on it.
  return appended.has(part) || (!first.filename && part.mediaType === first.mediaType);
}

export function piecesOf(parts: readonly Part[]): Piece[] {
  const pieces: Piece[] = [];
  const byName = new Map<string | undefined, Piece>();
  let last: Piece | undefined;
  for (const part of parts) {
    const begun = part.filename ? byName.get(part.filename) : last;
    last = begun && continues(part, begun) ? begun : { first: part, parts: [] };
    if (last.parts.push(part) === 1) pieces.push(last);
    byName.set(part.filename, last);
  }
  return pieces;
}

/** The declared type, or else the one that the name implies. */
export function typeOf({ mediaType, filename }: Part, otherName = ''): string {
  const name = filename || otherName;
  return essenceOf(mediaType ?? '') || (name.includes('.') && mime.getType(name)) || '';
}

/** A part's own name, or else its artifact's with an extension that fits. `number` tells unnamed parts apart. */
export function fileNameOf(part: Part, artifactName: string | undefined, number = 1): string {
  if (part.filename) return part.filename;
  const name = artifactName || 'file';
  const [, stem = name, given] = /^(.+)\.([a-z][a-z\d]{0,7}|7z)$/i.exec(name) ?? [];
  const byKind = part.text !== undefined ? 'txt' : part.data !== undefined ? 'json' : undefined;
  const extension = given || mime.getExtension(part.mediaType ?? '') || byKind;
  return `${stem}${number > 1 ? `-${number}` : ''}${extension ? `.${extension}` : ''}`;
}
