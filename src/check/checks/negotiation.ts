import type { ErrorReason } from '../../protocol/errors.ts';
import type { Operation } from '../../protocol/service.ts';
import { type Check, CURRENT, CURRENT_HTTP, CURRENT_JSON_RPC, onEach } from '../check.ts';
import { fail, pass, untestable } from '../finding.ts';
import { unknownTask, unknownTaskAnswer } from '../scenarios/probe.ts';
import { type Capability, sendPrompt, userMessage } from '../scenarios/shared.ts';
import { outcomeOf } from '../wire/answer.ts';
import { expectError } from '../wire/expect-error.ts';
import type { CallOptions, Link } from '../wire/link.ts';

/** A call that differs from the usual one in a way that must not matter. */
async function servedTheSame(link: Link, difference: string, options: CallOptions) {
  const [usual, answer] = [await unknownTaskAnswer(link), await link.call('GetTask', unknownTask(), options)];
  return outcomeOf(answer) === outcomeOf(usual)
    ? pass(`A call with ${difference} is served`, answer)
    : fail(`A call with ${difference} got ${outcomeOf(answer)}, not ${outcomeOf(usual)}`, answer);
}

function undeclared(capability: Capability, reason: ErrorReason, call: (link: Link) => [Operation, object]) {
  return onEach(async (link, { card }) => {
    if (card.capabilities[capability]) untestable(`The card declares ${capability}`);
    return expectError(link, await link.call(...call(link)), reason);
  }, CURRENT);
}

export const NEGOTIATION: Check[] = [
  {
    id: 'version-unsupported',
    title: 'An unknown version gives VersionNotSupportedError',
    section: '3.6.2',
    fix: 'Check A2A-Version on every binding, and answer -32009, HTTP 400 or FAILED_PRECONDITION.',
    run: onEach(async (link) => {
      const answer = await link.call('GetTask', unknownTask(), { version: '99.0' });
      return expectError(link, answer, 'VERSION_NOT_SUPPORTED');
    }, CURRENT),
  },
  {
    id: 'version-patch-ignored',
    title: 'A patch number plays no part in negotiation',
    section: '3.6',
    fix: 'Compare only the major and minor numbers.',
    run: onEach((link) => {
      const version = `${link.version}.99`;
      return servedTheSame(link, `the version ${version}`, { version });
    }, CURRENT),
  },
  {
    id: 'version-in-query',
    title: 'The version may come as a query parameter',
    section: '3.6.1',
    fix: 'Read A2A-Version from the query when the header is absent.',
    advisory: true,
    run: onEach(
      (link) =>
        servedTheSame(link, `?A2A-Version=${link.version}`, {
          version: null,
          query: { 'A2A-Version': link.version },
        }),
      CURRENT_HTTP,
    ),
  },
  {
    id: 'unknown-fields-ignored',
    title: 'A field from a later version is ignored',
    section: '5.7',
    fix: 'Have the parser ignore unknown fields.',
    advisory: true,
    run: onEach((link) => {
      const rewrite = (body: string) => body.replace('"params":{', '$&"fromLaterVersion":1,');
      return servedTheSame(link, 'an unknown field', { rewrite });
    }, CURRENT_JSON_RPC),
  },
  {
    id: 'unknown-extension-ignored',
    title: 'A request for an unknown extension is ignored',
    section: '4.6.3',
    fix: 'Go on without an extension that the agent does not have.',
    advisory: true,
    run: onEach((link) =>
      servedTheSame(link, 'an unknown extension', {
        extensions: [...link.extensions, 'urn:tasuki:check:unknown'],
      }),
    ),
  },
  {
    id: 'required-extension',
    title: 'A required extension must be asked for',
    section: '3.3.4',
    fix: 'Answer ExtensionSupportRequiredError, or do not mark the extension as required.',
    run: onEach(async (link, { card }) => {
      if (!card.capabilities.extensions?.some(({ required }) => required))
        untestable('The card requires no extension');
      const answer = await sendPrompt(link, {}, { extensions: [] });
      return expectError(link, answer, 'EXTENSION_SUPPORT_REQUIRED');
    }, CURRENT),
  },
  {
    id: 'undeclared-streaming',
    title: 'Streaming that is not declared is refused',
    section: '3.3.4',
    fix: 'Answer UnsupportedOperationError, or declare capabilities.streaming.',
    run: undeclared('streaming', 'UNSUPPORTED_OPERATION', ({ context }) => [
      'SendStreamingMessage',
      { message: userMessage(context.settings.prompt) },
    ]),
  },
  {
    id: 'undeclared-push',
    title: 'Push that is not declared is refused',
    section: '3.3.4',
    fix: 'Answer PushNotificationNotSupportedError, or declare capabilities.pushNotifications.',
    run: undeclared('pushNotifications', 'PUSH_NOTIFICATION_NOT_SUPPORTED', () => [
      'ListTaskPushNotificationConfigs',
      { taskId: unknownTask().id },
    ]),
  },
  {
    id: 'undeclared-extended-card',
    title: 'An extended card that is not declared is refused',
    section: '3.3.4',
    fix: 'Answer UnsupportedOperationError. ExtendedAgentCardNotConfiguredError is for a card that is declared.',
    run: undeclared('extendedAgentCard', 'UNSUPPORTED_OPERATION', () => ['GetExtendedAgentCard', {}]),
  },
];
