/** A list's items are rows among the conversation's values. Stored conversations depend on these keys. */
import { escaped } from './escape.ts';

const prefixOf = (list: string) => `\0${JSON.stringify(list)}`;

export const listItemKey = (list: string, index: number) => prefixOf(list) + String(index).padStart(10, '0');

/** How the stored key of every item begins, and that of no value. */
export const ITEM_MARK = escaped('\0');

/** The stored keys of a list's items lie between these two. */
export function listKeyRange(list: string): [string, string] {
  return [escaped(prefixOf(list)), escaped(`${prefixOf(list)}:`)];
}
