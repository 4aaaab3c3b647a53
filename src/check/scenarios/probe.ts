import { randomUUID } from 'node:crypto';
import { untestable } from '../finding.ts';
import { type Answer, at, isRefusal } from '../wire/answer.ts';
import type { Link } from '../wire/link.ts';
import { scenario } from './shared.ts';

/** A UUID, since some stores take nothing else for an id. */
export const unknownTask = () => ({ id: randomUUID() });

/** A call that changes nothing: it reads a task that does not exist. */
export const probe = scenario((link: Link) =>
  link.call('GetTask', unknownTask(), { as: link.context.callers.first }),
);

/** The same call, for checks that cannot judge a refusal. */
export const unknownTaskAnswer = scenario((link: Link) => link.call('GetTask', unknownTask()));

export const anonymousProbe = scenario((link: Link) =>
  link.call('GetTask', unknownTask(), { as: link.context.callers.anonymous }),
);

/** Whether the answer, correct or not, came from an A2A service of the link's binding and version. */
export function isFromService({ binding }: Link, answer: Answer): boolean {
  const { error, frames } = answer;
  if (!error) return answer.results.length > 0;
  if (/^(VERSION_NOT_SUPPORTED|UNAVAILABLE|CONNECTION_LOST|METHOD_NOT_ALLOWED)$/.test(error.meaning))
    return false;
  if (binding === 'JSONRPC' && typeof at(frames[0], 'error', 'code') !== 'number') return false;
  if (binding === 'HTTP+JSON' && frames[0] === undefined) return false;
  // A 404 from an HTTP router mentions a path at most. One from an agent mentions a task.
  return error.meaning !== 'METHOD_NOT_FOUND' || (binding === 'HTTP+JSON' && /\btask\b/i.test(error.message));
}

export async function reachable(link: Link): Promise<Link> {
  const answer = await probe(link);
  return isRefusal(answer) || isFromService(link, answer)
    ? link
    : untestable('The interface does not answer');
}
