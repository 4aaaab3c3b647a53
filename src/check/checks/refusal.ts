import type { AgentCard } from '../../protocol/card-types.ts';
import { type Finding, fail, pass, skip, warn } from '../finding.ts';
import { probe } from '../scenarios/probe.ts';
import { type Answer, isRefusal, outcomeOf } from '../wire/answer.ts';
import type { Link } from '../wire/link.ts';

export function requiresCredentials({ securityRequirements = [] }: AgentCard): boolean {
  return (
    securityRequirements.length > 0 && securityRequirements.every(({ schemes }) => Object.keys(schemes)[0])
  );
}

/** Judges the answer to a call that lacked good credentials. */
export async function expectRefusal(link: Link, answer: Answer, lacking: string): Promise<Finding> {
  const { error, operation, ending } = answer;
  if (isRefusal(answer)) return pass(`Refused ${lacking}`, answer);
  const seen = `${operation} ${lacking} got ${outcomeOf(answer)}`;
  if (
    ending === 'broken' &&
    link.context.settings.connect.tls?.cert &&
    (await probe(link)).ending === 'closed'
  )
    return pass('The connection is refused without the client certificate', answer);
  if (!error && answer.payloads.length === 0) return skip(seen, answer);
  // JSON-RPC has no code for it, so servers make one up.
  if (
    link.binding === 'JSONRPC' &&
    /unauth|authenticat|credential|forbidden|token|api.key/i.test(error?.message ?? '')
  )
    return pass(`Refused ${lacking}`, answer);
  const wasServed = !error || error.meaning === 'TASK_NOT_FOUND';
  return wasServed
    ? fail(`${seen}, so it was served`, answer)
    : warn(`${seen}, which does not ask for credentials`, answer);
}
