import { printable } from '../../support/printable.ts';

/** Text for XML or HTML, in content or in an attribute. What XML 1.0 cannot hold at all is replaced. */
export function escaped(text: string): string {
  return printable(text)
    .replace(/[\p{Cs}\ufffe\uffff]/gu, '\ufffd')
    .replace(/[&<>"']/g, (char) => `&#${char.charCodeAt(0)};`);
}
