/** Moves files between this server and another agent, for `delegate` and the gateway. Neither side sees the other's URLs. */
import { A2AError } from '../protocol/errors.ts';
import {
  describedBy,
  type FileDescription,
  fileNotFound,
  MAX_INLINE_BYTES,
  stableUrlOf,
  urlPartsOf,
  withUrlsInData,
} from '../protocol/files.ts';
import type { Part } from '../protocol/types.ts';
import type { StoredFile } from '../store/file-store.ts';
import type { Retry } from '../store/retry.ts';
import type { Scope } from '../store/task-store.ts';
import { type FileBody, toBase64 } from '../support/bytes.ts';
import { fileDescription } from './description.ts';
import type { Files } from './files.ts';

/** The other agent's files, reached with our credentials. */
export interface FilePeer {
  readonly takesUploads: boolean;
  /** Where to get a file that the agent stores, or nothing for any other URL. */
  locate(url: string): string | undefined;
  upload(body: FileBody, options: FileDescription & { signal: AbortSignal; size?: number }): Promise<Part>;
  download(part: Part, options: { signal: AbortSignal }): Promise<ReadableStream<Uint8Array>>;
}

/** The task on whose behalf files are moved. */
export interface Transfer extends Scope {
  files: Files;
  taskId: string;
  signal: AbortSignal;
  retry?: Retry;
}

async function mapOwnFiles(
  { files, owner, retry }: Transfer,
  parts: Part[],
  contentFor: (file: StoredFile, needsUrl: boolean) => Promise<{ url: string } | { raw: string }>,
): Promise<Part[]> {
  async function contentOf(url: string, needsUrl: boolean) {
    const file = await files.find(url, owner, retry);
    if (file) await files.checkStorage(retry);
    if (!file && files.idOf(url)) throw fileNotFound();
    return file && contentFor(file, needsUrl);
  }
  const mapped: Part[] = [];
  for (const part of parts) {
    const { url, ...rest } = part;
    if (url !== undefined) {
      mapped.push({ ...rest, ...((await contentOf(url, false)) ?? { url }) } as Part);
      continue;
    }
    const urls = new Map<string, string | undefined>();
    for (const { url: inData } of urlPartsOf([part]))
      if (!urls.has(inData))
        urls.set(inData, ((await contentOf(inData, true)) as { url: string } | undefined)?.url);
    mapped.push(
      urls.size > 0 ? ({ ...part, data: withUrlsInData(part.data, (one) => urls.get(one)) } as Part) : part,
    );
  }
  return mapped;
}

/** Gives the parts with the peer's copy in place of each of our files. */
export function uploadFiles(transfer: Transfer, peer: FilePeer, parts: Part[]): Promise<Part[]> {
  const { files, signal } = transfer;
  return mapOwnFiles(transfer, parts, async (file) => {
    const { url } = await peer.upload(await files.read(file), describedBy({ signal, size: file.size }, file));
    return { url: url as string };
  });
}

/** For an agent that takes no uploads: our files go in the message while they fit, and otherwise as signed links. */
export function inlineFiles(
  transfer: Transfer,
  parts: Part[],
  serverUrl: string | undefined,
): Promise<Part[]> {
  const { files } = transfer;
  let room = MAX_INLINE_BYTES;
  return mapOwnFiles(transfer, parts, async (file, needsUrl) => {
    if (file.size <= room && !needsUrl) {
      room -= file.size;
      return { raw: (await toBase64(await files.read(file), file.size)) as string };
    }
    if (serverUrl)
      return { url: files.links.signedUrlOf(file, serverUrl, Date.now() + files.settings.linkMs) };
    throw new A2AError(
      'REQUEST_TOO_LARGE',
      `The other agent takes no uploads, and files of more than ${MAX_INLINE_BYTES} bytes can go to it as links only if this server has a publicUrl`,
    );
  });
}

/** Stores one of the peer's files as our caller's, once for each task. Gives the copy's id. */
export async function copyFile(
  { files, taskId, ...scope }: Transfer,
  peer: FilePeer,
  part: Part & { url: string },
): Promise<string> {
  const { filename, mediaType } = fileDescription.shape;
  const { id } = await files.put(() => peer.download(part, { signal: scope.signal }), {
    ...scope,
    filename: filename.safeParse(part.filename).data,
    mediaType: mediaType.safeParse(part.mediaType).data,
    source: [taskId, stableUrlOf(part.url)],
  });
  return id;
}
