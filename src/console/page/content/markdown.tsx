import DOMPurify from 'dompurify';
import { Marked } from 'marked';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { parseHttpUrl } from '../../../support/urls.ts';
import { eastAsianRules } from './east-asian.ts';
import { SAFE_IMAGE_TYPE } from './files.ts';

/** Longer text is shown as it is, since parsing it at each chunk would stall the page. */
const MAX_LENGTH = 100_000;

const TAGS =
  'a blockquote br code del em h1 h2 h3 h4 h5 h6 hr img li ol p pre strong table tbody td th thead tr ul';

const escaped = (text: string) => text.replace(/[&<>"']/g, (char) => `&#${char.charCodeAt(0)};`);

const marked = new Marked({
  breaks: true,
  // HTML in an agent's text stays text.
  tokenizer: { ...eastAsianRules, html: () => undefined, tag: () => undefined },
  renderer: {
    checkbox: ({ checked }) => (checked ? '☑ ' : '☐ '),
    image({ href, text }) {
      if (SAFE_IMAGE_TYPE.test(/^data:([^;,]*);base64,/.exec(href)?.[1] ?? ''))
        return `<img src="${escaped(href)}" alt="${escaped(text)}">`;
      const url = parseHttpUrl(href);
      const name = escaped(text || 'Image');
      return url ? `<a href="${escaped(url.href)}">${name}, an image</a>` : name;
    },
  },
});

/** The agent chooses a link's text, so the real host is shown after it unless the text begins with the link's URL. */
function prepareExternalLink(link: HTMLAnchorElement): void {
  const url = parseHttpUrl(link.getAttribute('href') ?? '');
  if (!url) {
    link.replaceWith(...link.childNodes);
    return;
  }
  Object.assign(link, { href: url.href, title: url.href, target: '_blank', rel: 'noopener noreferrer' });
  if (`${link.textContent}/`.startsWith(`${url.origin}/`)) return;
  link.after(
    ' ',
    Object.assign(document.createElement('bdi'), { className: 'muted', textContent: `(${url.host})` }),
  );
}

function sanitized(text: string): DocumentFragment | null {
  const fragment = DOMPurify.sanitize(marked.parse(text, { async: false }), {
    ALLOWED_TAGS: TAGS.split(' '),
    ALLOWED_ATTR: ['href', 'src', 'alt', 'align', 'start'],
    ALLOW_DATA_ATTR: false,
    ALLOW_ARIA_ATTR: false,
    RETURN_DOM_FRAGMENT: true,
  });
  fragment?.querySelectorAll('a').forEach(prepareExternalLink);
  return fragment;
}

function plain(text: string): HTMLElement {
  return Object.assign(document.createElement('p'), { className: 'verbatim', textContent: text });
}

function rendered(text: string): Node {
  try {
    return (text.length <= MAX_LENGTH && sanitized(text)) || plain(text);
  } catch {
    // Deep nesting overflows the parser's stack.
    return plain(text);
  }
}

export function Markdown({ text }: { text: string }) {
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => box.current?.replaceChildren(rendered(text)), [text]);
  return <div class="markdown stack" dir="auto" ref={box} />;
}
