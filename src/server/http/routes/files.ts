import * as z from 'zod';
import { fileDescription } from '../../../files/description.ts';
import { MAX_LINK_MS } from '../../../files/links.ts';
import { A2AError, hasReason, quote } from '../../../protocol/errors.ts';
import { describedBy, fileNotFound } from '../../../protocol/files.ts';
import { type Caller, ownerOf, parseOwner } from '../../../protocol/service.ts';
import { parseParams } from '../../../protocol/violations.ts';
import { shuttingDown } from '../../../runtime/runtime.ts';
import type { StoredFile } from '../../../store/file-store.ts';
import { untilAborted } from '../../../support/bytes.ts';
import { essenceOf } from '../../../support/media-types.ts';
import { wholeNumber } from '../../../support/whole-number.ts';
import type { Endpoint } from '../../agents/endpoint.ts';
import type { ServerServices } from '../../services/services.ts';
import type { Exchange, HttpReply } from '../exchange.ts';
import { planDownload, sendBytes } from '../file-reply.ts';
import { checkPageOrigin } from '../origins.ts';
import { jsonReply } from '../replies.ts';
import { authenticate } from '../requests.ts';

/** What the log says of a request. It never has the query, which holds a name or a signature. */
interface Facts {
  action: 'upload' | 'download' | 'link';
  caller?: string;
  agent?: string;
  fileId?: string;
  bytes?: number;
}

const linkSchema = z.object({ expiresInMs: wholeNumber(1, MAX_LINK_MS).optional() });

/** Clients send these when their user names no type. */
const UNTYPED = ['', 'application/octet-stream', 'application/x-www-form-urlencoded'];

async function logged({ log }: ServerServices, facts: Facts, handle: (facts: Facts) => Promise<HttpReply>) {
  try {
    const reply = await handle(facts);
    log.info({ ...facts, outcome: 'OK' }, 'file');
    return reply;
  } catch (err) {
    if (err instanceof A2AError && err.cause)
      log.error({ ...facts, outcome: err.reason, err }, 'file failed');
    else if (err instanceof A2AError) log.info({ ...facts, outcome: err.reason }, 'file');
    throw err;
  }
}

async function callerOf(services: ServerServices, http: Exchange, facts: Facts): Promise<Caller> {
  const caller = await authenticate(services, http);
  facts.caller = caller.id;
  services.checkRate?.(caller);
  return caller;
}

function describeUpload(http: Exchange) {
  const query = new URLSearchParams(http.query);
  const type = http.header('content-type') ?? '';
  const encoding = http.header('content-encoding') ?? 'identity';
  if (encoding !== 'identity')
    throw new A2AError('CONTENT_TYPE_NOT_SUPPORTED', `Content-Encoding ${quote(encoding)} is not supported`);
  if (essenceOf(type) === 'multipart/form-data')
    throw new A2AError('CONTENT_TYPE_NOT_SUPPORTED', "The body must be the file's bytes, and not a form");
  const mediaType = query.get('mediaType') || (UNTYPED.includes(essenceOf(type)) ? undefined : type);
  return parseParams(fileDescription, { filename: query.get('filename') || undefined, mediaType });
}

/** The request's body. It throws unless all of it comes, with no long silence. */
async function* bodyOf(
  http: Exchange,
  size: number | undefined,
  stalledMs: number,
): AsyncGenerator<Uint8Array> {
  const stalled = new AbortController();
  const giveUp = () =>
    stalled.abort(new A2AError('INVALID_REQUEST', `The upload was silent for ${stalledMs} ms`));
  const cutShort = new A2AError('INVALID_REQUEST', 'The upload was cut short');
  let timer = setTimeout(giveUp, stalledMs);
  let length = 0;
  try {
    for await (const chunk of untilAborted(http.bodyChunks(), stalled.signal)) {
      clearTimeout(timer);
      length += chunk.length;
      yield chunk;
      timer = setTimeout(giveUp, stalledMs);
    }
  } catch (error) {
    throw error instanceof A2AError ? error : cutShort;
  } finally {
    clearTimeout(timer);
  }
  if (length !== (size ?? length)) throw cutShort;
}

export function postFile(
  services: ServerServices,
  endpoint: Endpoint,
  tenant: string | undefined,
  http: Exchange,
) {
  return logged(services, { action: 'upload', agent: endpoint.name }, async (facts) => {
    const { files, settings } = services;
    // A form on another site can post a file, and the browser would add a password or a certificate to it.
    checkPageOrigin(services, http);
    const caller = await callerOf(services, http, facts);
    await services.access.authorizer.authorizeUpload({ caller, tenant }, endpoint);
    if (services.closing) throw shuttingDown();
    const declared = http.header('content-length');
    const size = declared === undefined ? undefined : Number(declared);
    const file = { ...describeUpload(http), agent: endpoint.id, owner: ownerOf(caller, tenant), size };
    const release = services.streams.reserve();
    const stored = await files
      .put(() => bodyOf(http, size, settings.limits.stalledReaderMs), {
        ...file,
        signal: new AbortController().signal,
      })
      .finally(release);
    Object.assign(facts, { fileId: stored.id, bytes: stored.size });
    const url = files.links.urlOf(stored.id, http.serverUrl);
    const { headers, body } = jsonReply(describedBy({ url }, stored));
    return { status: 201, headers: { ...headers, location: url }, body };
  });
}

/** The caller is authenticated whether or not there is a file, so that no answer tells a stranger which ids exist. */
async function ownFile(
  services: ServerServices,
  http: Exchange,
  file: StoredFile | undefined,
  facts: Facts,
): Promise<StoredFile> {
  const caller = await callerOf(services, http, facts);
  const endpoint = [...services.endpoints.values()].find(({ id }) => id === file?.agent);
  const { tenant } = parseOwner(file?.owner ?? '');
  if (!endpoint || file?.owner !== ownerOf(caller, tenant)) throw fileNotFound();
  facts.agent = endpoint.name;
  await services.access.authorizer.authorizeDownload({ caller, tenant }, endpoint);
  return file;
}

/** A signed link needs no credentials. One that has expired still works with them. */
export function getFile(services: ServerServices, http: Exchange): Promise<HttpReply> {
  const { files, settings, log } = services;
  return logged(services, { action: 'download', fileId: files.idOf(http.pathname) }, async (facts) => {
    const query = new URLSearchParams(http.query);
    const found = await files.find(http.pathname);
    const file =
      found && files.links.isValid(found, query)
        ? found
        : await ownFile(services, http, found, facts).catch((error) => {
            if (!query.has('signature') || !hasReason(error, 'UNAUTHENTICATED')) throw error;
            throw new A2AError('PERMISSION_DENIED', 'The link has expired, or is not valid');
          });
    const { bytes, ...reply } = planDownload(http, file);
    const chunks = bytes && (await files.read(file, bytes.start, bytes.end));
    if (!chunks || http.method === 'HEAD') return reply;
    facts.bytes = bytes.end - bytes.start;
    const release = services.streams.reserve();
    return {
      ...reply,
      body: (out) =>
        void sendBytes(chunks, out, settings.limits.stalledReaderMs)
          .catch((err) => log.error({ ...facts, err }, 'file failed'))
          .finally(release),
    };
  });
}

export function postLink(services: ServerServices, http: Exchange): Promise<HttpReply> {
  const { files } = services;
  const path = http.pathname.replace(/\/link$/, '');
  return logged(services, { action: 'link', fileId: files.idOf(path) }, async (facts) => {
    const file = await ownFile(services, http, await files.find(path), facts);
    const query = Object.fromEntries(new URLSearchParams(http.query));
    const { expiresInMs = files.settings.linkMs } = parseParams(linkSchema, query);
    return jsonReply({ url: files.links.signedUrlOf(file, http.serverUrl, Date.now() + expiresInMs) });
  });
}
