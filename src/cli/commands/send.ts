import { randomUUID } from 'node:crypto';
import type { SendOptions } from '../../client/options.ts';
import { hasReason } from '../../protocol/errors.ts';
import { answerFor } from '../../protocol/lenient/confirmations.ts';
import type { Part } from '../../protocol/types.ts';
import { activity } from '../activity.ts';
import { connectWithFlags } from '../connect-options.ts';
import { asUsage } from '../exit.ts';
import { attachFiles, objectIn, type PartFlag, readParts } from '../message-parts.ts';
import { remark, shellWord } from '../output.ts';
import { type ShowFlags, showResult, showStream } from '../show-task.ts';

interface SendFlags
  extends ShowFlags,
    Pick<
      SendOptions,
      'taskId' | 'inReplyTo' | 'contextId' | 'messageId' | 'skill' | 'ifGenerationMatch' | 'timelineLength'
    > {
  metadata?: string;
  stream?: boolean;
  async?: boolean;
}

async function readMessage(given: PartFlag[], flags: SendFlags) {
  if (flags.inReplyTo !== undefined && flags.taskId === undefined)
    throw new Error('--in-reply-to needs --task-id');
  if (flags.ifGenerationMatch !== undefined && flags.taskId === undefined)
    throw new Error('--if-generation-match needs --task-id');
  const metadata = objectIn(flags.metadata, '--metadata');
  const parts = await readParts(given.length > 0 || process.stdin.isTTY ? given : [['text', '-']]);
  if (given.length === 0 && !(parts[0] as Part | undefined)?.text)
    throw new Error('There is no message: give its text, --file or --data, or pipe it in');
  return { parts, metadata };
}

export async function sendCommand(url: string, given: PartFlag[], flags: SendFlags): Promise<void> {
  const { parts, metadata } = await asUsage(() => readMessage(given, flags));
  const { agent, signal } = await connectWithFlags(url, flags);
  const message = { parts: await activity.during(() => attachFiles(agent, parts, signal)), metadata };
  const {
    taskId,
    inReplyTo,
    contextId,
    skill,
    ifGenerationMatch,
    timelineLength,
    messageId = randomUUID(),
  } = flags;
  const asked = taskId === undefined ? undefined : await agent.peek(taskId, signal).catch(() => undefined);
  message.parts = answerFor(asked?.status.message, message.parts, inReplyTo);
  const options = {
    taskId,
    inReplyTo,
    contextId,
    skill,
    messageId,
    ifGenerationMatch,
    timelineLength,
    signal,
  };
  // On a terminal, text output streams by default. JSON output is the same on a terminal and in a pipe.
  if (flags.stream || (activity.visible && flags.output === 'text' && !flags.async))
    return showStream(agent.stream(message, options), url, flags);
  try {
    showResult(
      await activity.during(() => agent.send(message, { ...options, returnImmediately: flags.async })),
      url,
      flags,
    );
  } catch (error) {
    if (hasReason(error, 'TIMEOUT', 'CONNECTION_LOST'))
      remark(
        `The task may be running. A server that deduplicates joins it if you repeat this with --message-id ${shellWord(messageId)}`,
      );
    throw error;
  }
}
