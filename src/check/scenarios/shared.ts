import { randomUUID } from 'node:crypto';
import { quote } from '../../protocol/errors.ts';
import type { Operation, ResultOf } from '../../protocol/service.ts';
import type { Message, Task } from '../../protocol/types.ts';
import { untestable } from '../finding.ts';
import { type Answer, outcomeOf } from '../wire/answer.ts';
import type { CallOptions, Link } from '../wire/link.ts';

/** Runs once for each interface, however many checks use the result, so that few tasks are created. */
export function scenario<Key extends object, Rest extends unknown[], Result>(
  run: (key: Key, ...rest: Rest) => Promise<Result>,
): (key: Key, ...rest: Rest) => Promise<Result> {
  const results = new WeakMap<Key, Promise<Result>>();
  return (key, ...rest) => {
    const result = results.get(key) ?? run(key, ...rest);
    results.set(key, result);
    return result;
  };
}

export function userMessage(text: string, fields: Partial<Message> = {}): Message {
  return { messageId: randomUUID(), role: 'ROLE_USER', parts: [{ text }], ...fields };
}

export function describeOutcome(answer: Answer): string {
  const said = answer.error?.message;
  return `${answer.operation} got ${outcomeOf(answer)}${said ? `: ${quote(said)}` : ''}`;
}

/** For a step that a check depends on, and does not judge. */
export function resultOf<Name extends Operation>(answer: Answer<Name>): ResultOf<Name> {
  const [result] = answer.results;
  return result && !answer.error ? result : untestable(describeOutcome(answer), answer);
}

export function taskIn(answer: Answer<'SendMessage' | 'SendStreamingMessage'>, flag = '--prompt'): Task {
  return (
    resultOf(answer).task ??
    untestable(`The agent answered with a message and made no task. Give a ${flag} that makes one`, answer)
  );
}

export type Capability = 'streaming' | 'pushNotifications' | 'extendedAgentCard';

export function requireCapability({ context }: Link, capability: Capability) {
  if (!context.card.capabilities[capability]) untestable(`The card does not declare ${capability}`);
}

/** What every version and binding can carry of a task's artifacts, however it was cut into chunks. */
export function contentOf({ artifacts = [] }: Task): string {
  const contents = artifacts.map(({ artifactId, parts }) => [
    artifactId,
    parts.map(({ text, url, raw }) => text ?? url ?? (raw === undefined ? '\0data' : '\0file')).join(''),
  ]);
  return JSON.stringify(contents.sort());
}

/** Sends the prompt, with these fields in its message. */
export function sendPrompt(link: Link, fields?: Partial<Message>, options?: CallOptions) {
  return link.call('SendMessage', { message: userMessage(link.context.settings.prompt, fields) }, options);
}
