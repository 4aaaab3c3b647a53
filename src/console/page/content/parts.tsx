import { useMemo } from 'preact/hooks';
import { parseFileUrl } from '../../../protocol/files.ts';
import { isFromCaller } from '../../../protocol/task-fold.ts';
import type { Artifact, Part } from '../../../protocol/types.ts';
import { fromBase64 } from '../../../support/bytes.ts';
import { parseHttpUrl } from '../../../support/urls.ts';
import { Button, QuietButton } from '../ui/buttons.tsx';
import { formatBytes } from '../ui/format.ts';
import { fileNameOf, type Piece, piecesOf, typeOf } from './chunks.ts';
import { byteLengthOf, SAFE_IMAGE_TYPE, save } from './files.ts';
import { Json, JsonText } from './json.tsx';
import { RemoteLink } from './link.tsx';
import { Markdown, PlainText } from './markdown.tsx';
import { StoredFile } from './stored-file.tsx';

const JSON_TYPE = /[/+]json$/;
const MAX_PREVIEW_BYTES = 100_000;

interface PieceProps {
  piece: Piece;
  type: string;
  name: string;
}

const textIn = ({ parts }: Piece) => parts.map(({ text }) => text).join('');

function contentOf(piece: Piece): BlobPart[] {
  const { raw, text, data } = piece.first;
  if (raw !== undefined) return piece.parts.map((part) => fromBase64(part.raw ?? ''));
  return [text === undefined ? JSON.stringify(data, null, 2) : textIn(piece)];
}

/** Each chunk's base64 may end in padding, so the chunks are joined as bytes. */
const binaryOf = ({ parts }: Piece) => parts.map(({ raw = '' }) => atob(raw)).join('');

function TextView({ text, type, verbatim }: { text: string; type: string; verbatim?: boolean }) {
  if (JSON_TYPE.test(type)) return <JsonText text={text} />;
  if (type === 'text/markdown') return <Markdown text={text} isDeclared />;
  if ((type === '' || type === 'text') && !verbatim) return <Markdown text={text} />;
  return ['', 'text', 'text/plain'].includes(type) ? (
    <PlainText text={text} />
  ) : (
    <pre class="listing">{text}</pre>
  );
}

function Preview({ piece, type, name, size }: PieceProps & { size: number }) {
  return useMemo(() => {
    if (SAFE_IMAGE_TYPE.test(type))
      return <img src={`data:${type};base64,${btoa(binaryOf(piece))}`} alt={name} />;
    if (size > MAX_PREVIEW_BYTES || !(type === 'text/markdown' || JSON_TYPE.test(type))) return null;
    const text = new TextDecoder().decode(Uint8Array.from(binaryOf(piece), (char) => char.charCodeAt(0)));
    return text.includes('\ufffd') ? null : <TextView text={text} type={type} />;
  }, [piece.first, size]);
}

function FileLine({ piece, type, name, size }: PieceProps & { size?: number }) {
  return (
    <div class="file line">
      <bdi class="clip">{name}</bdi>
      <span class="muted clip grow">
        {[type, size !== undefined && formatBytes(size)].filter(Boolean).join(' · ')}
      </span>
      <Button aria-label={`Download ${name}`} onClick={() => save(name, contentOf(piece))}>
        Download
      </Button>
    </div>
  );
}

function UrlView({ url, piece, type, name }: PieceProps & { url: string }) {
  const stored = parseFileUrl(url);
  if (stored && !url.includes('?')) return <StoredFile file={stored} type={type} name={name} />;
  const host = parseHttpUrl(url)?.host;
  return (
    <div class="file line">
      <bdi class="clip">{piece.first.filename || url}</bdi>
      <span class="muted clip grow">{type}</span>
      {host && <RemoteLink url={url}>{`Open at ${host}`}</RemoteLink>}
    </div>
  );
}

/** Text and data have a download of their own if `isFile`. */
function PieceView({ verbatim, isFile, ...props }: PieceProps & { verbatim?: boolean; isFile: boolean }) {
  const { piece, type } = props;
  const { raw, url, text, data } = piece.first;
  if (url !== undefined) return <UrlView {...props} url={url} />;
  if (raw !== undefined) {
    const size = piece.parts.reduce((sum, part) => sum + byteLengthOf(part.raw ?? ''), 0);
    return (
      <div class="stack">
        <FileLine {...props} size={size} />
        <Preview {...props} size={size} />
      </div>
    );
  }
  const content =
    text === undefined ? (
      <Json value={data} />
    ) : (
      <TextView text={textIn(piece)} type={type} verbatim={verbatim} />
    );
  return isFile ? (
    <div class="stack">
      <FileLine {...props} />
      {content}
    </div>
  ) : (
    content
  );
}

/** A message's parts are no chunks, so each stands alone. */
export function Parts({ parts, verbatim }: { parts: Part[]; verbatim?: boolean }) {
  return (
    <div class="parts stack">
      {parts.map((part, index) => (
        <PieceView
          key={index}
          piece={{ first: part, parts: [part] }}
          type={typeOf(part)}
          name={fileNameOf(part, undefined)}
          isFile={Boolean(part.filename)}
          verbatim={verbatim}
        />
      ))}
    </div>
  );
}

export function ArtifactView({ artifact }: { artifact: Artifact }) {
  const counts = new Map<string, number>();
  const pieces = piecesOf(artifact.parts).map((piece): PieceProps => {
    const name = fileNameOf(piece.first, artifact.name);
    counts.set(name, (counts.get(name) ?? 0) + 1);
    const type = typeOf(piece.first, artifact.name);
    return { piece, type, name: fileNameOf(piece.first, artifact.name, counts.get(name)) };
  });
  const [only] = pieces.length === 1 ? pieces : [];
  const whole =
    only && only.piece.first.raw === undefined && only.piece.first.url === undefined ? only : undefined;
  const title = artifact.name || whole?.piece.first.filename || 'artifact';
  const isCallers = isFromCaller(artifact);
  return (
    <figure class="artifact panel">
      <figcaption class="line">
        <bdi class="clip">{title}</bdi>
        {isCallers && <span class="tag">from the caller</span>}
        <span class="muted clip grow">{artifact.description}</span>
        {whole && (
          <QuietButton
            aria-label={`Download ${whole.name}`}
            onClick={() => save(whole.name, contentOf(whole.piece))}
          >
            Download
          </QuietButton>
        )}
      </figcaption>
      <div class="parts stack">
        {pieces.map((piece, index) => (
          <PieceView key={index} {...piece} isFile={!whole} verbatim={isCallers} />
        ))}
      </div>
    </figure>
  );
}
