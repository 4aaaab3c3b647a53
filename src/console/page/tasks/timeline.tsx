import { useState } from 'preact/hooks';
import { QuietButton } from '../ui/buttons.tsx';
import { Disclosure } from '../ui/disclosure.tsx';
import { formatDuration, formatTime, percent, pluralize } from '../ui/format.ts';
import type { Span } from './spans.ts';
import { type TimeScale, timeScale } from './time-scale.ts';

const TICKS = [0, 0.25, 0.5, 0.75, 1];
const PAGE = 200;
const UNLABELLED = ['state', 'note', 'interruption'];

function Row({
  span,
  scale,
  isShortened,
}: {
  span: Span;
  scale: TimeScale | undefined;
  isShortened: boolean;
}) {
  const { kind, name, detail, tone, from, to, inexact, depth = 0, error, isOpen } = span;
  const isTimed = scale !== undefined && from !== undefined && to !== undefined;
  const look = [
    'mark',
    kind,
    tone,
    from === to && 'moment',
    inexact && 'inexact',
    isShortened && 'cut',
    isOpen && 'open',
  ];
  const row = (
    <tr class={`of-${kind}`}>
      <th scope="row" style={{ '--depth': Math.min(depth, 4) }}>
        <div class="clip" title={name}>
          {!UNLABELLED.includes(kind) && <span class="kind">{kind} </span>}
          <bdi>{name}</bdi>
        </div>
        {detail && <small>{detail}</small>}
      </th>
      <td class="track">
        {isTimed && (
          <span
            class={look.filter(Boolean).join(' ')}
            title={formatTime(from)}
            style={{ left: percent(scale.place(from)), width: percent(scale.place(to) - scale.place(from)) }}
          />
        )}
      </td>
      <td class="number" title={isTimed ? formatTime(from) : undefined}>
        {isTimed ? `${inexact ? 'by ' : ''}${formatDuration(from - scale.start)}` : 'unknown'}
      </td>
      <td class="number">{isTimed && to > from && formatDuration(to - from)}</td>
    </tr>
  );
  if (!error) return row;
  const message = <span class="verbatim">{error.message}</span>;
  return (
    <>
      {row}
      <tr class="thrown">
        <td colSpan={4} style={{ '--depth': Math.min(depth, 4) }}>
          {error.stack ? (
            <Disclosure summary={message}>{() => <pre class="listing">{error.stack}</pre>}</Disclosure>
          ) : (
            message
          )}
        </td>
      </tr>
    </>
  );
}

const covers = ({ from = 0, to = 0 }: Span, inner: { from: number; to: number }) =>
  from <= inner.from && inner.to <= to;

export function Timeline({ spans }: { spans: Span[] }) {
  const [shorten, setShorten] = useState(true);
  const [shown, show] = useState(PAGE);
  const scale = timeScale(spans, shorten);
  return (
    <section class="panel" aria-label="Timeline">
      <header class="bar row">
        <h3>Timeline</h3>
        {scale && <span class="muted">from {formatTime(scale.start)}</span>}
        <span class="grow" />
        {scale && scale.longWaits.length > 0 && (
          <label class="check line muted">
            <input type="checkbox" checked={shorten} onChange={() => setShorten(!shorten)} />
            Shorten waits
          </label>
        )}
      </header>
      <table class="timeline">
        <thead>
          <tr>
            <th scope="col" class="what">
              What
            </th>
            <td class="axis" aria-hidden="true">
              {scale &&
                scale.end > scale.start &&
                TICKS.map((tick) => (
                  <span key={tick} style={{ left: percent(tick) }}>
                    {formatDuration(scale.timeAt(tick) - scale.start)}
                  </span>
                ))}
            </td>
            <th scope="col" class="number">
              At
            </th>
            <th scope="col" class="number">
              Took
            </th>
          </tr>
        </thead>
        <tbody>
          {spans.slice(0, shown).map((span, index) => (
            <Row
              key={index}
              span={span}
              scale={scale}
              isShortened={
                shorten && span.waits === true && scale?.longWaits.some((wait) => covers(span, wait)) === true
              }
            />
          ))}
        </tbody>
      </table>
      {spans.length > shown && (
        <QuietButton onClick={() => show(shown + PAGE)}>
          Show more of {pluralize(spans.length - shown, 'later row')}
        </QuietButton>
      )}
    </section>
  );
}
