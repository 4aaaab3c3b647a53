/** What a search matches. The server uses this for an operator, and the page for any other caller. */
import type { Message } from '../../protocol/types.ts';

const UUID = /[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}/i;

const folded = (text: string) => text.normalize('NFKC').toLowerCase();

/** A caller passes on the whole sentence that holds its reference, or a link that holds an id. */
export function searchTermOf(typed: string): string {
  return UUID.exec(typed)?.[0] ?? typed;
}

export function beginsAnId(
  term: string,
  { id, contextId = '' }: { id: string; contextId?: string },
): boolean {
  return [id, contextId].some((one) => folded(one).startsWith(folded(term)));
}

export function isInText(term: string, text: string | undefined): boolean {
  return text !== undefined && folded(text).includes(folded(term));
}

export function isInMessage(term: string, message: Message | undefined): boolean {
  const texts = message?.parts.flatMap(({ text, filename, data }) => [text, filename, JSON.stringify(data)]);
  return texts?.some((text) => isInText(term, text)) ?? false;
}
