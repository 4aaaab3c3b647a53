import { questionText } from '../protocol/parts.ts';
import { questionIdOf } from '../protocol/questions.ts';
import { answerSchemaOf } from '../protocol/schemas-extension.ts';
import { describeState, isInterrupted, isTerminal } from '../protocol/task-state.ts';
import type { Task } from '../protocol/types.ts';
import { isOpen, questionOf } from '../protocol/v1_1/elicitations.ts';
import type { ConnectionFlags } from './connection-flags.ts';
import { remark, shellWord } from './output.ts';

const SECRETS = {
  bearer: 'TASUKI_BEARER',
  apiKey: 'TASUKI_API_KEY',
  basic: 'TASUKI_BASIC',
  oauthClient: 'TASUKI_OAUTH_CLIENT',
};
const REPEATED = [
  'oauthIssuer',
  'oauthTokenUrl',
  'oauthScope',
  'oauthAudience',
  'oauthResource',
  'tlsCa',
  'tlsCert',
  'tlsKey',
  'trustedKeys',
  'a2aVersion',
  'extension',
  'trustedOrigin',
  'transport',
] as const;

const flagOf = (name: string) => `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;

/** A user who ran the command through `npx` may not have it on the PATH. */
function program({ npm_lifecycle_event: event, npm_lifecycle_script: script = '' } = process.env): string {
  return event === 'npx' && /^\W?tasuki\b/.test(script) ? 'npx tasuki' : 'tasuki';
}

/** The secrets that were given as flags, and are not in their environment variables. */
function secretsToSet(flags: ConnectionFlags): [name: string, variable: string][] {
  return Object.entries(SECRETS).filter(([name, variable]) => {
    const given = flags[name as keyof typeof SECRETS];
    return given && given !== process.env[variable];
  });
}

/** The flags needed to call the agent again. A secret is replaced by the name of its environment variable. */
function connectionWords(flags: ConnectionFlags): string[] {
  const secrets = secretsToSet(flags).flatMap(([name, variable]) => [flagOf(name), `"$${variable}"`]);
  const headers = (flags.header ?? []).flatMap((header) => [
    '-H',
    shellWord(`${header.split(':')[0]}: <value>`),
  ]);
  const plain = REPEATED.flatMap((name) =>
    [flags[name] ?? []].flat().flatMap((value) => [flagOf(name), shellWord(value)]),
  );
  return [...plain, ...headers, ...secrets];
}

/** In A2A 1.1 a task lists questions that its status does not show. */
function printOtherQuestions({ status, elicitations = [] }: Task): void {
  for (const open of elicitations.filter(isOpen)) {
    const [id, question] = [open.elicitationId, questionOf(open)];
    // Only Tasuki says what an elicitation asks, and takes its id in `inReplyTo`.
    if (!question || id === questionIdOf(status)) continue;
    remark(`Also open, with --in-reply-to ${shellWord(id)}: ${questionText(question)}`);
  }
}

/** Prints the task's state and, unless it is finished, the command that continues it. */
export function printNextStep(task: Task, url: string, flags: ConnectionFlags): void {
  const { state } = task.status;
  const context = task.contextId === undefined ? '' : `, context ${task.contextId}`;
  const generation = task.generation === undefined ? '' : `, generation ${task.generation}`;
  remark(`[${describeState(state)}] task ${task.id}${context}${generation}`);
  if (isTerminal(state)) return;
  const [agent, id] = [shellWord(url), shellWord(task.id)];
  const question = questionIdOf(task.status);
  const ids = ['--task-id', id, ...(question === undefined ? [] : ['--in-reply-to', shellWord(question)])];
  const command = isInterrupted(state)
    ? [
        `Answer with: ${program()} send`,
        agent,
        ...ids,
        ...connectionWords(flags),
        answerSchemaOf(task.status.message) ? "--data '<your answer>'" : '"<your answer>"',
      ]
    : [
        `Follow it with: ${program()} task subscribe`,
        agent,
        ...connectionWords(flags),
        ...(task.id.startsWith('-') ? ['--'] : []),
        id,
      ];
  remark(command.join(' '));
  for (const [name, variable] of secretsToSet(flags))
    remark(`First set ${variable} to the value that you gave with ${flagOf(name)}.`);
  printOtherQuestions(task);
}
