import { LRUCache } from 'lru-cache';
import { CURRENT_DIALECT } from '../protocol/dialect.ts';
import { repairResult } from '../protocol/lenient/repair-result.ts';
import { DELIVERY_ID_HEADER, TOKEN_HEADERS } from '../protocol/push-headers.ts';
import { readResult } from '../protocol/read-result.ts';
import type { StreamResponse, TaskPushNotificationConfig } from '../protocol/types.ts';
import { protoDialect } from '../protocol/v0_3/proto-dialect.ts';
import { chunksOfStream } from '../support/bytes.ts';
import { isRecord, nestsDeeperThan, parseJson, scalarText } from '../support/json.ts';
import { refuseUnknownKeys } from './options.ts';

/** The options of `createPushReceiver`. */
export interface PushReceiverOptions {
  /** A secret of your own, which agents send back with each notification. */
  token: string;
  /** Whether this is a task of yours. If not, the answer is 404, and an agent that retries will come back. */
  expects(taskId: string): boolean | Promise<boolean>;
  /** The notification is acknowledged once this has returned. If it throws, the answer is 500. */
  onEvent(event: StreamResponse, taskId: string): unknown;
  /** Is given what `expects` or `onEvent` threw. */
  onError?(error: unknown): void;
  /** The size of one notification. It is 64 MiB by default. */
  maxBytes?: number;
}

/** What `node:http` and Express give a listener, as far as it is used here. */
type NodeRequest = AsyncIterable<Uint8Array> & {
  method?: string;
  headers: Record<string, string | string[] | undefined>;
  body?: unknown;
};
type NodeResponse = { writeHead(status: number): { end(): unknown } };

/** A webhook endpoint to mount in the application's own server, as `createPushReceiver` gives it. */
export interface PushReceiver {
  /** The configuration to register with an agent, for the URL at which this receiver is reached. */
  config(url: string): TaskPushNotificationConfig;
  /** A web-standard handler. */
  fetch(request: Request): Promise<Response>;
  /** For `node:http` and Express. */
  listener(request: NodeRequest, response: NodeResponse): void;
}

const MAX_DEPTH = 256;
const utf8 = new TextEncoder();

async function digestOf(text: string): Promise<Uint8Array> {
  return new Uint8Array(await crypto.subtle.digest('SHA-256', utf8.encode(text)));
}

/** Compares every byte of the two digests, so that the time taken reveals nothing about the secret. */
async function isSecret(given: string, secret: string): Promise<boolean> {
  const [one, other] = await Promise.all([digestOf(given), digestOf(secret)]);
  return one.reduce((difference, byte, index) => difference | (byte ^ (other[index] ?? 0)), 0) === 0;
}

async function textWithin(
  body: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  maxBytes: number,
): Promise<string | undefined> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of body) {
    bytes += chunk.length;
    if (bytes > maxBytes) return undefined;
    chunks.push(chunk);
  }
  return new Blob(chunks as BlobPart[]).text();
}

/** A 1.x event, or the whole task that 0.3 posts, in either of its dialects. */
function eventIn(text: string): StreamResponse | undefined {
  const body = nestsDeeperThan(text, MAX_DEPTH) ? undefined : parseJson(text);
  if (!isRecord(body)) return undefined;
  const isOldProto = isRecord(body.status) && scalarText(body.status.state).startsWith('TASK_STATE_');
  try {
    return readResult(
      'SubscribeToTask',
      repairResult('SubscribeToTask', body, isOldProto ? protoDialect({}) : CURRENT_DIALECT),
      { hasTimeline: true },
    );
  } catch {
    return undefined;
  }
}

/**
 * Receives push notifications from agents of any version, and gives each to `onEvent` once, as a 1.x event.
 *
 * @example
 * const receiver = createPushReceiver({
 *   token: crypto.randomUUID(),
 *   expects: (id) => id === taskId,
 *   onEvent: (event) => console.log(event.statusUpdate?.status.state),
 * });
 * createServer(receiver.listener).listen(3000);
 * await client.createPushConfig(taskId, receiver.config('https://app.example.com/'));
 */
export function createPushReceiver(options: PushReceiverOptions): PushReceiver {
  refuseUnknownKeys(options, { token: 1, expects: 1, onEvent: 1, onError: 1, maxBytes: 1 });
  const { token, expects, onEvent, onError, maxBytes = 64 * 1024 * 1024 } = options;
  const failed = (error: unknown) => {
    onError?.(error);
    return 500;
  };
  if (!/^[!-~]+$/.test(token ?? ''))
    throw new TypeError('token must be printable ASCII with no spaces, and not empty');
  if (typeof expects !== 'function' || typeof onEvent !== 'function')
    throw new TypeError('expects and onEvent must be functions');
  const handled = new LRUCache<string, { mark: string; done: Promise<unknown> }>({ max: 10_000 });

  /**
   * With no delivery id, a repeat of the task's last event is a duplicate. Appended chunks may repeat, so they never
   * are.
   */
  async function once(
    event: StreamResponse,
    taskId: string,
    deliveryId: string | undefined,
  ): Promise<unknown> {
    const key = (await digestOf(JSON.stringify([taskId, deliveryId]))).join();
    const mark = deliveryId ? '' : (await digestOf(JSON.stringify(event))).join();
    const earlier = handled.get(key);
    if (earlier?.mark === mark && (deliveryId || !event.artifactUpdate?.append)) return earlier.done;
    const done = (async () => onEvent(event, taskId))();
    handled.set(key, { mark, done });
    done.catch(() => handled.delete(key));
    return done;
  }

  async function receive(
    method: string | undefined,
    header: (name: string) => string | undefined,
    body: Parameters<typeof textWithin>[0],
  ): Promise<number> {
    if (method !== 'POST') return 405;
    const shown = [...TOKEN_HEADERS.map(header), header('Authorization')?.replace(/^bearer +/i, '')];
    if (!(await Promise.all(shown.map((given) => isSecret(given ?? '', token)))).includes(true)) return 401;
    const text = await textWithin(body, maxBytes);
    if (text === undefined) return 413;
    const event = eventIn(text);
    const taskId =
      event?.task?.id ??
      (event?.statusUpdate ?? event?.artifactUpdate ?? event?.messageUpdate ?? event?.message)?.taskId;
    if (!event || !taskId) return 400;
    if (!(await expects(taskId))) return 404;
    await once(event, taskId, header(DELIVERY_ID_HEADER));
    return 204;
  }

  return {
    config: (url) => ({ url, token, authentication: { scheme: 'Bearer', credentials: token } }),
    async fetch({ method, headers, body }) {
      const status = await receive(
        method,
        (name) => headers.get(name) ?? undefined,
        chunksOfStream(body),
      ).catch(() => 500);
      return new Response(null, { status });
    },
    listener(request, response) {
      const { method, headers, body: parsed } = request;
      const body =
        'readableEnded' in request && request.readableEnded
          ? [
              parsed instanceof Uint8Array
                ? parsed
                : utf8.encode(typeof parsed === 'string' ? parsed : JSON.stringify(parsed)),
            ]
          : request;
      void receive(method, (name) => headers[name.toLowerCase()]?.toString(), body)
        .catch(failed)
        .then((status) => response.writeHead(status).end());
    },
  };
}
