/** The files extension. In a message a stored file is an ordinary `url` part. */
import { type FileBody, fromBase64 } from '../support/bytes.ts';
import type { AgentCard } from './card-types.ts';
import { A2AError } from './errors.ts';
import type { LogEvent } from './log-event.ts';
import type { Artifact, Elicitation, Message, Part, Task, TaskStatus } from './types.ts';
import { questionOf } from './v1_1/elicitations.ts';

export const FILES_EXTENSION = 'urn:tasuki:extension:files:v1';
export const FILES_PATH = '/files';

/** How much goes in `raw` parts to an agent that takes no uploads. */
export const MAX_INLINE_BYTES = 8 * 1024 * 1024;

/** Sizes are text, as in ProtoJSON, so that every SDK writes a signed card back the same. */
export interface FilesParams {
  /** A stored file's URL is this, a slash and its id. */
  downloadUrl: string;
  uploadUrl?: string;
  maxFileBytes?: string;
  maxRequestBytes?: string;
}

export interface FileDescription {
  filename?: string;
  mediaType?: string;
}

/** `store` tells one server's files from another's, whatever address either has now. */
export interface FileName {
  store: string;
  id: string;
}

/** Stored tasks depend on this form. */
const FILE_URL = /^[^?#]*\/files\/([0-9a-f]{12})\/([0-9a-f]{32})(?:[?#]|$)/;

export const filePathOf = ({ store, id }: FileName) => `${FILES_PATH}/${store}/${id}`;

export function parseFileUrl(url: string | undefined): FileName | undefined {
  const [, store, id] = FILE_URL.exec(url ?? '') ?? [];
  return store && id ? { store, id } : undefined;
}

/** A stored file's URL without its address and signature, which may differ from one read to the next. */
export function stableUrlOf(url: string): string {
  const name = parseFileUrl(url);
  return name ? filePathOf(name) : url;
}

export function filesParamsOf({ capabilities }: Pick<AgentCard, 'capabilities'>): FilesParams | undefined {
  const params = capabilities.extensions?.find(({ uri }) => uri === FILES_EXTENSION)?.params;
  const texts = Object.entries(params ?? {}).filter(([, value]) => typeof value === 'string');
  return typeof params?.downloadUrl === 'string'
    ? (Object.fromEntries(texts) as object as FilesParams)
    : undefined;
}

/** The same for a file that never was, has expired, or is another caller's. */
export const fileNotFound = () => new A2AError('FILE_NOT_FOUND', 'The file was not found');

export const fileTooLarge = (limit: number) =>
  new A2AError('REQUEST_TOO_LARGE', `The file is larger than the limit of ${limit} bytes`);

export function describedBy<Content extends object>(
  content: Content,
  { filename, mediaType }: FileDescription,
) {
  return { ...content, ...(filename && { filename }), ...(mediaType && { mediaType }) };
}

/** The content of a part that is not a `url`. */
export function inlineContentOf(part: Part, method: string): FileBody {
  if (typeof part?.raw === 'string') return fromBase64(part.raw);
  if (typeof part?.text === 'string') return part.text;
  if (part?.data !== undefined) return JSON.stringify(part.data);
  throw new TypeError(`${method} takes a part of a message or of an artifact`);
}

type UrlPart = Extract<Part, { url: string }>;

const isFileUrl = (value: unknown): value is string =>
  typeof value === 'string' && value.includes(FILES_PATH) && !/\s/.test(value) && FILE_URL.test(value);

function addFileUrls(data: unknown, found: UrlPart[]): void {
  if (isFileUrl(data)) found.push({ url: data });
  else if (typeof data === 'object' && data !== null)
    for (const item of Object.values(data)) addFileUrls(item, found);
}

/** The `url` parts, and a bare one for each stored file's URL that is a value in a data part. */
export function urlPartsOf(parts: readonly Part[]): UrlPart[] {
  const found: UrlPart[] = [];
  for (const part of parts) {
    if (part.url !== undefined) found.push(part);
    else addFileUrls(part.data, found);
  }
  return found;
}

/** Copies the data, with other URLs for stored files. */
export function withUrlsInData(data: unknown, urlFor: (url: string) => string | undefined): unknown {
  return JSON.parse(JSON.stringify(data), (_key, value) =>
    isFileUrl(value) ? (urlFor(value) ?? value) : value,
  );
}

/** The path of each stored file that the parts mention, even in prose or in JSON that is sent as text. */
export function filesMentionedIn(parts: readonly Part[]): string[] {
  const text = JSON.stringify(parts.map(({ text, url, data }) => text ?? url ?? data))
    .replace(/\\u([0-9a-f]{4})/gi, (_escape, code) => String.fromCharCode(Number.parseInt(code, 16)))
    .replaceAll('\\', '');
  return text.match(/\/files\/[0-9a-f]{12}\/[0-9a-f]{32}/g) ?? [];
}

/** The parts of an event, a task or a page of tasks that are not text. `'output'` leaves out the caller's messages and artifacts. */
function partsIn(result: object, which?: 'output'): Part[] {
  const found: Part[] = [];
  const add = (holder: Message | Artifact | undefined) => {
    if (holder) for (const part of holder.parts) if (part.text === undefined) found.push(part);
  };
  const addUnlessInput = (holder: Message | Artifact | undefined) => {
    if (!which || holder?.role !== 'ROLE_USER') add(holder);
  };
  const addQuestion = (elicitation: Elicitation) => add(questionOf(elicitation));
  const addStatus = (status: TaskStatus | undefined) => {
    add(status?.message);
    status?.elicitations?.forEach(addQuestion);
  };
  const addTask = ({ status, artifacts = [], history = [], timeline, elicitations }: Task) => {
    addStatus(status);
    elicitations?.forEach(addQuestion);
    for (const entry of timeline ?? []) {
      addStatus(entry.status);
      if (!which) add(entry.message);
    }
    for (const holder of [...artifacts, ...history]) addUnlessInput(holder);
  };
  const { task, message, statusUpdate, artifactUpdate, messageUpdate, callerChunk, questions } =
    result as LogEvent;
  add(message ?? callerChunk?.artifact);
  addUnlessInput(artifactUpdate?.artifact ?? messageUpdate?.message);
  addStatus(statusUpdate?.status);
  questions?.open?.forEach(add);
  if (task) addTask(task);
  else if ('status' in result) addTask(result as Task);
  else if ('tasks' in result) (result.tasks as Task[]).forEach(addTask);
  return found;
}

export const urlPartsIn = (result: object, which?: 'output') => urlPartsOf(partsIn(result, which));

/** A copy with other URLs, or `result` itself if none changes. */
export function withUrls<Result extends object>(
  result: Result,
  urlFor: (url: string) => string | undefined,
): Result {
  if (urlPartsIn(result).every(({ url }) => (urlFor(url) ?? url) === url)) return result;
  const copy = structuredClone(result);
  for (const part of new Set(partsIn(copy))) {
    if (part.url !== undefined) part.url = urlFor(part.url) ?? part.url;
    else if (urlPartsOf([part]).length > 0) part.data = withUrlsInData(part.data, urlFor);
  }
  return copy;
}

/** As `withUrls`, for the output alone. It asks once for each URL, one at a time. */
export async function withOutputUrls<Result extends object>(
  result: Result,
  urlFor: (part: UrlPart) => Promise<string | undefined> | undefined,
): Promise<Result> {
  const urls = new Map<string, string | undefined>();
  for (const part of urlPartsIn(result, 'output'))
    if (!urls.has(part.url)) urls.set(part.url, await urlFor(part));
  return urls.size > 0 ? withUrls(result, (url) => urls.get(url)) : result;
}
