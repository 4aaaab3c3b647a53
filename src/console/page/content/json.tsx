import { useMemo } from 'preact/hooks';
import { counted } from '../ui/format.ts';

const MAX_STRING = 4000;
const MAX_COLOURED = 50_000;
const TOKEN = /("(?:[^"\\]|\\.)*":?|true|false|null|-?\d[\d.e+-]*)/;

function shortened(_key: string, value: unknown): unknown {
  if (typeof value !== 'string' || value.length <= MAX_STRING) return value;
  return `${value.slice(0, MAX_STRING)}… and ${counted(value.length - MAX_STRING, 'more character')}`;
}

function coloured(text: string) {
  if (text.length > MAX_COLOURED) return text;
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

function drawn(value: unknown) {
  try {
    return coloured(JSON.stringify(value, shortened, 2) ?? '');
  } catch {
    return 'This JSON nests too deeply to be shown.';
  }
}

export function Json({ value }: { value: unknown }) {
  const pieces = useMemo(() => drawn(value), [value]);
  return <pre class="json">{pieces}</pre>;
}
