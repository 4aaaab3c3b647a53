import { type Command, Option } from 'commander';
import { addPreviewFlag, agentCommand, count, nonEmpty, TIMELINE_LENGTH_FLAG } from '../connection-flags.ts';
import type { PartFlag } from '../message-parts.ts';

export const FAIL_FLAG = [
  '--fail',
  'exit with 1 if the task has failed, or was rejected or canceled',
] as const;

export function addMessageCommands(program: Command): void {
  const parts: PartFlag[] = [];
  const part = (kind: PartFlag[0]) => (value: string) => void parts.push([kind, value]);

  const send = agentCommand(
    program,
    'send',
    'send a message, and wait until the task is finished or asks a question',
  )
    .argument('[text]', 'the message; - or nothing at all reads standard input')
    .option('--text <text>', 'a text part; parts keep their order', part('text'))
    .option('--file <path-or-url>', 'a file part; - reads standard input', part('file'))
    .option('--data <json-or-path>', 'a data part; - reads standard input', part('data'))
    .option('--media-type <type>', 'the type of the part before it', part('media-type'))
    .option('--metadata <json>', "the message's metadata")
    .option('--task-id <id>', 'answer this task', nonEmpty)
    .option('--in-reply-to <id>', 'answer only this question, named by its messageId', nonEmpty)
    .option('--context-id <id>', 'go on with this conversation', nonEmpty)
    .option('--message-id <id>', 'repeat an id to retry a send', nonEmpty)
    .option('--skill <id>', 'ask for this skill')
    .option('--stream', 'show progress and chunks as they come')
    .addOption(new Option('--async', 'return as soon as the task exists').conflicts('stream'))
    .option(...FAIL_FLAG)
    .action(async (url, text, flags) =>
      (await import('../commands/send.ts')).sendCommand(
        url,
        text === undefined ? parts : [['text', text], ...parts],
        flags,
      ),
    );
  addPreviewFlag(
    send,
    '--if-generation-match <n>',
    'send only if the task is still at this generation',
    count,
  );
  addPreviewFlag(send, ...TIMELINE_LENGTH_FLAG);

  agentCommand(program, 'chat', 'hold a conversation, a message to a line')
    .option('--task-id <id>', 'begin by answering this task', nonEmpty)
    .option('--context-id <id>', 'go on with this conversation', nonEmpty)
    .option('--skill <id>', 'ask for this skill')
    .action(async (url, flags) => (await import('../commands/chat.ts')).chatCommand(url, flags));
}
