import { A2AError, messageOf } from '../protocol/errors.ts';
import { describeUrl } from '../support/urls.ts';

/** Failures that come before a byte of the request is sent. */
const NEVER_CONNECTED =
  /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT|ERR_TLS_CERT.*|ERR_SSL_WRONG_VERSION_NUMBER|UNABLE_TO_.*|.*CERT_.*|.*_CERT)$/;

/** Only UNREACHABLE promises that the agent did not get the request. */
export function networkError(error: unknown, url: string | URL): A2AError {
  if (error instanceof A2AError) return error;
  const cause = error instanceof TypeError && error.cause ? error.cause : error;
  const { code = '', syscall } = cause as { code?: string; syscall?: string };
  const why = messageOf(cause) || code;
  return syscall === 'connect' || NEVER_CONNECTED.test(code)
    ? new A2AError('UNREACHABLE', `Cannot reach ${describeUrl(url)}: ${why}`, { cause })
    : new A2AError('CONNECTION_LOST', `The connection to ${describeUrl(url)} was lost: ${why}`, { cause });
}
