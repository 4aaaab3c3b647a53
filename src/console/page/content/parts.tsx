import { useMemo } from 'preact/hooks';
import { parseFileUrl } from '../../../protocol/files.ts';
import { joinChunks, textOf } from '../../../protocol/parts.ts';
import type { Artifact, Part } from '../../../protocol/types.ts';
import { fromBase64 } from '../../../support/bytes.ts';
import { parseJson } from '../../../support/json.ts';
import { essenceOf } from '../../../support/media-types.ts';
import { parseHttpUrl } from '../../../support/urls.ts';
import { Button, QuietButton } from '../ui/buttons.tsx';
import { formatBytes } from '../ui/format.ts';
import { byteLengthOf, decodeUtf8, SAFE_IMAGE_TYPE, save } from './files.ts';
import { Json } from './json.tsx';
import { RemoteLink } from './link.tsx';
import { Markdown } from './markdown.tsx';
import { StoredFile } from './stored-file.tsx';

const PROSE = ['', 'text', 'text/plain', 'text/markdown'];
const JSON_TYPE = /[/+]json$/;
const MAX_PREVIEW_BYTES = 100_000;

function JsonText({ text }: { text: string }) {
  const value = useMemo(() => parseJson(text), [text]);
  return value === undefined ? <pre>{text}</pre> : <Json value={value} />;
}

function Preview({ raw, type }: { raw: string; type: string }) {
  const text = useMemo(() => decodeUtf8(raw), [raw]);
  if (text === undefined) return null;
  return JSON_TYPE.test(type) ? <JsonText text={text} /> : <Markdown text={text} />;
}

function FilePart({ raw, type, name }: { raw: string; type: string; name: string }) {
  const isReadable = type === 'text/markdown' || JSON_TYPE.test(type);
  return (
    <>
      {isReadable && byteLengthOf(raw) <= MAX_PREVIEW_BYTES && <Preview raw={raw} type={type} />}
      {SAFE_IMAGE_TYPE.test(type) && <img src={`data:${type};base64,${raw}`} alt={name} />}
      <div class="line">
        <bdi class="clip">{name}</bdi>
        <span class="muted clip grow">
          {[type, formatBytes(byteLengthOf(raw))].filter(Boolean).join(' · ')}
        </span>
        <Button aria-label={`Download ${name}`} onClick={() => save(name, fromBase64(raw))}>
          Download
        </Button>
      </div>
    </>
  );
}

function PartView({ part, verbatim }: { part: Part; verbatim?: boolean }) {
  const type = essenceOf(part.mediaType ?? '');
  if (part.raw !== undefined) return <FilePart raw={part.raw} type={type} name={part.filename || 'file'} />;
  const stored = parseFileUrl(part.url);
  if (stored && !part.url?.includes('?'))
    return <StoredFile file={stored} type={type} name={part.filename || 'file'} />;
  if (part.url !== undefined) {
    const host = parseHttpUrl(part.url)?.host;
    return (
      <div class="line">
        <bdi class="clip">{part.filename || part.url}</bdi>
        <span class="muted clip grow">{type}</span>
        {host && <RemoteLink url={part.url}>{`Open at ${host}`}</RemoteLink>}
      </div>
    );
  }
  if (part.text === undefined) return <Json value={part.data} />;
  if (JSON_TYPE.test(type)) return <JsonText text={part.text} />;
  if (!PROSE.includes(type)) return <pre>{part.text}</pre>;
  if (!verbatim) return <Markdown text={part.text} />;
  return (
    <p class="verbatim" dir="auto">
      {part.text}
    </p>
  );
}

export function Parts({ parts, verbatim }: { parts: Part[]; verbatim?: boolean }) {
  return (
    <div class="parts stack">
      {parts.map((part, index) => (
        <PartView key={index} part={part} verbatim={verbatim} />
      ))}
    </div>
  );
}

export function ArtifactView({ artifact }: { artifact: Artifact }) {
  const parts = joinChunks(artifact.parts);
  const name = artifact.name || 'artifact';
  const [only] = parts.length === 1 ? parts : [];
  const download =
    only?.data !== undefined
      ? () => save(only.filename ?? `${name}.json`, JSON.stringify(only.data, null, 2))
      : only?.text !== undefined && (() => save(only.filename ?? `${name}.txt`, textOf(artifact)));
  return (
    <figure class="artifact panel">
      <figcaption class="line">
        <bdi class="clip">{name}</bdi>
        <span class="muted clip grow">{artifact.description}</span>
        {download && (
          <QuietButton aria-label={`Download ${name}`} onClick={download}>
            Download
          </QuietButton>
        )}
      </figcaption>
      <Parts parts={parts} />
    </figure>
  );
}
