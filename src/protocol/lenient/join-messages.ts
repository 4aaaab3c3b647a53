import type { Message, Part } from '../types.ts';
import { isReasoning } from './reasoning.ts';

/** Two messages are chunks of one text if they share an id, or if the text between them has its own spacing. */
function goesOn(before: Message | undefined, { messageId, parts }: Message): boolean {
  const junction = `${before?.parts.at(-1)?.text?.at(-1) ?? ''}${parts[0]?.text?.[0] ?? ''}`;
  return before !== undefined && (before.messageId === messageId || /\s/.test(junction));
}

/** A whole message does not begin with a space, and most of a model's tokens do. One such shows what the others are. */
const areTokens = (messages: Message[]) =>
  messages.some(({ parts: [first] }) => first && !isReasoning(first) && /^ \S/.test(first.text ?? ''));

const textIn = ({ parts }: Message) => parts.map(({ text }) => text ?? '').join('');

/** Messages as one, with the id of the last. */
export function joinMessages(messages: Message[]): Message {
  const isOneText = areTokens(messages);
  const parts: Part[] = [];
  for (const [index, message] of messages.entries()) {
    for (const [at, piece] of message.parts.entries()) {
      const last = parts.at(-1);
      const isChunk = at === 0 && (isOneText || goesOn(messages[index - 1], message));
      if (
        isChunk &&
        last?.text !== undefined &&
        piece.text !== undefined &&
        isReasoning(last) === isReasoning(piece)
      )
        last.text += piece.text;
      else parts.push({ ...piece });
    }
  }
  return { ...(messages.at(-1) as Message), parts };
}

/** The text that the messages spell out, if they are a model's tokens. The last may repeat it whole. */
export function joinTokens(messages: Message[]): Message | undefined {
  const said = messages.filter(({ parts }) => !parts.every(isReasoning));
  if (!areTokens(said)) return undefined;
  const last = said.at(-1) as Message;
  const isRepeat =
    /^\S+\s+\S/.test(textIn(last)) &&
    said.slice(0, -1).map(textIn).join('').trimEnd().endsWith(textIn(last).trimEnd());
  return isRepeat ? last : joinMessages(said);
}

/** What the agent has said since its caller last spoke. */
export const lastTurnOf = (history: Message[] = []) =>
  history.slice(history.findLastIndex(({ role }) => role !== 'ROLE_AGENT') + 1);

/** The agent's message that ends a history, with any chunks that lead up to it. What comes earlier is a progress note. */
export function replyIn(history: Message[] = []): Message | undefined {
  if (history.at(-1)?.role !== 'ROLE_AGENT') return undefined;
  const start = history.findLastIndex(
    (message, at) => history[at - 1]?.role !== 'ROLE_AGENT' || !goesOn(history[at - 1], message),
  );
  return joinTokens(lastTurnOf(history)) ?? joinMessages(history.slice(start));
}
