import { useMemo } from 'preact/hooks';
import { nestsDeeperThan, parseJson } from '../../../support/json.ts';
import { pluralize } from '../ui/format.ts';

const MAX_STRING = 4000;
const MAX_DEPTH = 200;
const MAX_HIGHLIGHTED = 10_000;
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"(?:\s*:)?|\[\s*\]|\{\s*\}|[[\]{},]|[^\s[\]{},"]+/g;
const TOO_DEEP = 'This JSON nests too deeply to be shown.';

/** A double holds every whole number only up to 2⁵³. */
const mayBeRounded = (token: string) => Math.abs(Number(token)) > Number.MAX_SAFE_INTEGER && !/e/.test(token);

function shortened(token: string): string {
  const extra = token.length - MAX_STRING;
  return extra > 0 ? `${token.slice(0, MAX_STRING)}… and ${pluralize(extra, 'more character')}"` : token;
}

/** Lays out JSON token by token, so that every number keeps its digits. */
function layOut(json: string, isParsed: boolean) {
  if (nestsDeeperThan(json, MAX_DEPTH)) return TOO_DEEP;
  let depth = 0;
  const newLine = (change: number) => {
    depth += change;
    return `\n${'  '.repeat(depth)}`;
  };
  const tokens = json.match(TOKEN) ?? [];
  const pieces = tokens.map((token, index) => {
    if (token === '[' || token === '{') return token + newLine(1);
    if (token === ']' || token === '}') return newLine(-1) + token;
    if (token === ',') return token + newLine(0);
    const kind = token.endsWith(':') ? 'key' : token.startsWith('"') ? 'string' : 'literal';
    const note = isParsed && kind === 'literal' && mayBeRounded(token) ? ' (may be rounded)' : '';
    const text = kind === 'key' ? `${token} ` : shortened(token) + note;
    return tokens.length > MAX_HIGHLIGHTED ? (
      text
    ) : (
      <span key={index} class={note ? 'rounded' : kind}>
        {text}
      </span>
    );
  });
  return tokens.length > MAX_HIGHLIGHTED ? pieces.join('') : pieces;
}

/** A value that has been through a JSON parser, here or on the way. */
export function Json({ value }: { value: unknown }) {
  const pieces = useMemo(() => {
    try {
      return layOut(JSON.stringify(value) ?? '', true);
    } catch {
      return TOO_DEEP;
    }
  }, [value]);
  return <pre class="json">{pieces}</pre>;
}

export function JsonText({ text }: { text: string }) {
  const pieces = useMemo(() => (parseJson(text) === undefined ? text : layOut(text, false)), [text]);
  return <pre class="json">{pieces}</pre>;
}
