import { useMemo } from 'preact/hooks';
import { pluralize } from '../ui/format.ts';

const MAX_STRING = 4000;
const MAX_HIGHLIGHTED = 50_000;
const TOKEN = /("(?:[^"\\]|\\.)*":?|true|false|null|-?\d[\d.e+-]*)/;

function truncateStrings(_key: string, value: unknown): unknown {
  if (typeof value !== 'string' || value.length <= MAX_STRING) return value;
  return `${value.slice(0, MAX_STRING)}… and ${pluralize(value.length - MAX_STRING, 'more character')}`;
}

function highlight(text: string) {
  if (text.length > MAX_HIGHLIGHTED) return text;
  return text.split(TOKEN).map((piece, index) => {
    if (index % 2 === 0) return piece;
    const kind = piece.endsWith(':') ? 'key' : piece.startsWith('"') ? 'string' : 'literal';
    return (
      <span key={index} class={kind}>
        {piece}
      </span>
    );
  });
}

function render(value: unknown) {
  try {
    return highlight(JSON.stringify(value, truncateStrings, 2) ?? '');
  } catch {
    return 'This JSON nests too deeply to be shown.';
  }
}

export function Json({ value }: { value: unknown }) {
  const pieces = useMemo(() => render(value), [value]);
  return <pre class="json">{pieces}</pre>;
}
