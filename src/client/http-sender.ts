import type { HttpRequest, SendHttp } from '../bindings/transport.ts';
import { idleLimitOf, Watchdog } from '../bindings/watchdog.ts';
import { A2AError, invalidResponse, messageOf } from '../protocol/errors.ts';
import { describeUrl, parseHttpUrl } from '../support/urls.ts';
import type { Credentials } from './credentials.ts';
import type { RawHttp, RawResponse } from './raw-http.ts';

/** Failures that come before a byte of the request is sent. undici calls a proxy's 407 an invalid argument. */
const NEVER_CONNECTED =
  /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|ERR_PROXY|UND_ERR_PRX_TLS|UND_ERR_INVALID_ARG|UND_ERR_CONNECT_TIMEOUT|ERR_TLS_CERT.*|ERR_SSL_WRONG_VERSION_NUMBER|UNABLE_TO_.*|.*CERT_.*|.*_CERT)$/;

/** Only UNREACHABLE promises that the agent did not get the request. */
function networkError(error: unknown, url: string | URL): A2AError {
  if (error instanceof A2AError) return error;
  const cause = error instanceof TypeError && error.cause ? error.cause : error;
  const { code = '', syscall } = cause as { code?: string; syscall?: string };
  const why = messageOf(cause) || code;
  return syscall === 'connect' || NEVER_CONNECTED.test(code)
    ? new A2AError('UNREACHABLE', `Cannot reach ${describeUrl(url)}: ${why}`, { cause })
    : new A2AError('CONNECTION_LOST', `The connection to ${describeUrl(url)} was lost: ${why}`, { cause });
}

const MAX_REDIRECTS = 5;

/** Where to repeat the request. A redirect that would turn it into a GET is not followed. */
function redirectTarget({ status, headers }: RawResponse, method: string, from: URL): URL | undefined {
  const repeats = status === 307 || status === 308 || (method === 'GET' && status >= 301 && status <= 303);
  const location = repeats && headers.get('location');
  return location ? parseHttpUrl(location, from) : undefined;
}

async function* watched(
  body: AsyncIterable<Uint8Array>,
  watchdog: Watchdog,
  url: URL,
): AsyncGenerator<Uint8Array> {
  const chunks = body[Symbol.asyncIterator]();
  try {
    for (;;) {
      const next = await watchdog.during(chunks.next());
      if (next.done) return;
      yield next.value;
    }
  } catch (error) {
    throw watchdog.signal.aborted ? watchdog.signal.reason : networkError(error, url);
  } finally {
    watchdog.release();
    await chunks.return?.();
  }
}

async function* decoded(bytes: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  for await (const chunk of bytes) yield decoder.decode(chunk, { stream: true });
}

/** Follows redirects itself, so that each hop gets credentials only if its origin is trusted. */
export function httpSender(raw: RawHttp, credentials: Credentials, idleTimeoutMs: number): SendHttp {
  async function hop({ method, body, upload, headers }: HttpRequest, url: URL, watchdog: Watchdog) {
    const auth = await credentials.authFor(url);
    const target = new URL(url);
    if (auth.query) target.searchParams.set(...auth.query);
    const { signal } = watchdog;
    try {
      return await watchdog.during(
        raw({ method, url: target.href, headers: { ...auth.headers, ...headers }, body, upload, signal }),
      );
    } catch (error) {
      throw signal.aborted ? signal.reason : networkError(error, url);
    }
  }

  return async (request) => {
    const watchdog = new Watchdog(request.signal, idleLimitOf(request, idleTimeoutMs));
    try {
      let url = new URL(request.url);
      for (let hops = 0; hops <= MAX_REDIRECTS; hops++) {
        const response = await hop(request, url, watchdog);
        const target = request.followRedirects !== false && redirectTarget(response, request.method, url);
        if (!target) {
          const bytes = watched(response.body, watchdog, url);
          return { ...response, url: url.href, bytes, chunks: decoded(bytes) };
        }
        for await (const _chunk of response.body) break;
        url = target;
      }
      throw invalidResponse(`${describeUrl(request.url)} redirects more than ${MAX_REDIRECTS} times`);
    } catch (error) {
      watchdog.release();
      throw error;
    }
  };
}
