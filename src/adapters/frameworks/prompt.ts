/** A conversation as a model should see it, in no framework's own shape. */
import { type Part, type Task, type TaskHandle, textOf } from '../../index.ts';
import { record } from './record.ts';

export type Piece = { text: string } | { base64: string; mediaType: string; filename: string };

export type Turn = { role: 'user'; pieces: Piece[] } | { role: 'assistant'; text: string };

const MAX_FILE_MIB = 20;
const TEXT_TYPE = /^text\/|^application\/([\w.-]+\+)?(json|xml|yaml)\b/;

/** Gives nothing for a file that is too large. */
async function base64Of(task: TaskHandle, part: Part): Promise<string | undefined> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of await task.open(part)) {
    bytes += chunk.length;
    if (bytes > MAX_FILE_MIB * 2 ** 20) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString('base64');
}

async function pieceOf(part: Part, read: () => Promise<string | undefined>): Promise<Piece> {
  if (part.text !== undefined) return { text: part.text };
  if (part.data !== undefined) return { text: JSON.stringify(part.data) };
  const { mediaType = 'application/octet-stream', filename = 'file' } = part;
  const base64 = part.raw ?? (await read());
  if (base64 === undefined) return { text: `The file ${filename} is no longer available.` };
  // Few providers take a text file as a file.
  if (!TEXT_TYPE.test(mediaType)) return { base64, mediaType, filename };
  return { text: `The file ${filename}:\n${Buffer.from(base64, 'base64').toString()}` };
}

/** A file at a URL is recorded, since the URL may not outlast a wait. */
export async function messagePieces(task: TaskHandle): Promise<Piece[]> {
  const pieces: Piece[] = [];
  for (const [index, part] of task.message.parts.entries()) {
    const read = async () => {
      const base64 = await record(task, `file ${index + 1}`, () => base64Of(task, part), { optional: true });
      if (base64 !== undefined) return base64;
      const reason = `A file for the model may have ${MAX_FILE_MIB} MiB, and part ${index + 1} has more.`;
      await task.reject(reason);
      throw new RangeError(reason);
    };
    pieces.push(await pieceOf(part, read));
  }
  return pieces;
}

function saidIn({ artifacts = [], status }: Task): string {
  const outputs = [...artifacts, ...(status.message ? [status.message] : [])];
  const lines = outputs.flatMap((output) => [
    textOf(output),
    ...output.parts.map(({ data, filename }) => JSON.stringify(data) ?? (filename && `[File: ${filename}]`)),
  ]);
  return lines.filter(Boolean).join('\n');
}

/** Each completed task among the latest `limit` is a question and its answer. The task's own message comes last. */
export async function conversationOf(task: TaskHandle, limit: number): Promise<Turn[]> {
  const turns: Turn[] = [];
  for (const earlier of limit > 0 ? await task.earlierTasks({ limit }) : []) {
    const [opening] = earlier.history ?? [];
    if (!opening || earlier.status.state !== 'TASK_STATE_COMPLETED') continue;
    const pieces = opening.parts.map((part) =>
      pieceOf(part, () => base64Of(task, part).catch(() => undefined)),
    );
    turns.push({ role: 'user', pieces: await Promise.all(pieces) });
    const text = saidIn(earlier);
    if (text) turns.push({ role: 'assistant', text });
  }
  return [...turns, { role: 'user', pieces: await messagePieces(task) }];
}

/** One string if all of it is text, which every provider takes. */
export function contentOf<Block>(pieces: Piece[], toBlock: (piece: Piece) => Block): string | Block[] {
  return pieces.every((piece) => 'text' in piece)
    ? pieces.map(({ text }) => text).join('\n')
    : pieces.map(toBlock);
}
