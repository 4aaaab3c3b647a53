import DOMPurify from 'dompurify';
import { Marked, type MarkedExtension, type TokenizerObject } from 'marked';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { parseHttpUrl } from '../../../support/urls.ts';
import { CopyButton, QuietButton } from '../ui/buttons.tsx';
import { eastAsianRules } from './east-asian.ts';
import { SAFE_IMAGE_TYPE } from './files.ts';

/** Longer text is shown as it is, since parsing it at each chunk would stall the page. */
const MAX_LENGTH = 100_000;

const TAGS =
  'a blockquote br code del em h1 h2 h3 h4 h5 h6 hr img li ol p pre strong table tbody td th thead tr ul';

const escaped = (text: string) => text.replace(/[&<>"']/g, (char) => `&#${char.charCodeAt(0)};`);

/** A heading, list, quotation, table, fence, code, link or bold text. */
const MARKDOWN_SIGN =
  /^ {0,3}(?:#{1,6} |[-*+] |\d+\. |> |\|.*\|)|```|`[^`\n]+`|\]\(|(?<!\w)\*\*[^\s*]|https?:\/\//m;

const rules: MarkedExtension = {
  breaks: true,
  tokenizer: {
    ...eastAsianRules,
    // HTML in an agent's text stays text, and a single tilde is a range.
    html: () => undefined,
    tag: () => undefined,
    del: (source) => (source.startsWith('~~') ? false : undefined),
  },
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
};

/** Text with no declared type may be code, arithmetic or a list of sources, as in `__init__.py`, `2*3*4` and `[1]: …`. */
const cautiousRules: TokenizerObject = {
  emStrong(source, _masked, before = '') {
    const isLiteral = source.startsWith('_') || /^[\w*)]$/.test(before) || /^\*+[./]/.test(source);
    return isLiteral ? undefined : false;
  },
  escape: () => undefined,
  def: () => undefined,
};

const declared = new Marked(rules);
const undeclared = new Marked(rules, { tokenizer: cautiousRules });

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

function sanitized(text: string, marked: Marked): DocumentFragment | null {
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

function rendered(text: string, marked: Marked): Node {
  try {
    return sanitized(text, marked) ?? plain(text);
  } catch {
    // Deep nesting overflows the parser's stack.
    return plain(text);
  }
}

export function PlainText({ text }: { text: string }) {
  return (
    <p class="verbatim" dir="auto">
      {text}
    </p>
  );
}

function Rendered({ text, marked }: { text: string; marked: Marked }) {
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => box.current?.replaceChildren(rendered(text, marked)), [text, marked]);
  return <div class="markdown stack" dir="auto" ref={box} />;
}

/** Models write Markdown and do not say so. Text that is not declared to be Markdown is taken for it only if it looks like it. */
export function Markdown({ text, isDeclared }: { text: string; isDeclared?: boolean }) {
  const [showsSource, showSource] = useState(false);
  if (text.length > MAX_LENGTH || !(isDeclared || MARKDOWN_SIGN.test(text))) return <PlainText text={text} />;
  return (
    <div>
      {showsSource ? (
        <pre class="source">{text}</pre>
      ) : (
        <Rendered text={text} marked={isDeclared ? declared : undeclared} />
      )}
      <div class="tools">
        <QuietButton aria-pressed={showsSource} onClick={() => showSource(!showsSource)}>
          Source
        </QuietButton>
        <CopyButton text={text} />
      </div>
    </div>
  );
}
