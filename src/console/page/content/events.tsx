import { useState } from 'preact/hooks';
import { textOf } from '../../../protocol/parts.ts';
import { describeState, statusOf } from '../../../protocol/task-state.ts';
import type { StreamResponse } from '../../../protocol/types.ts';
import { QuietButton } from '../ui/buttons.tsx';
import { Disclosure } from '../ui/disclosure.tsx';
import { pluralize } from '../ui/format.ts';
import { Json } from './json.tsx';

const PAGE = 200;

export interface ReceivedEvent {
  event: StreamResponse;
  /** When it reached the page, if it came live. */
  at?: number;
}

export const messageIn = ({ message, messageUpdate }: StreamResponse) => message ?? messageUpdate?.message;

function summaryOf(event: StreamResponse): string {
  const status = statusOf(event);
  if (status) return [describeState(status.state), textOf(status.message)].filter(Boolean).join(': ');
  const { artifact, append } = event.artifactUpdate ?? {};
  return append ? `+ ${textOf(artifact)}` : (artifact?.name ?? textOf(artifact ?? messageIn(event)));
}

const isCallers = (event: StreamResponse) =>
  (event.artifactUpdate?.artifact ?? messageIn(event))?.role === 'ROLE_USER';

/** The latest events, each of which opens to its JSON. */
export function EventList({ events }: { events: ReceivedEvent[] }) {
  const [shown, show] = useState(PAGE);
  const first = Math.max(0, events.length - shown);
  return (
    <>
      {first > 0 && (
        <QuietButton onClick={() => show(shown + PAGE)}>
          Show more of {pluralize(first, 'earlier event')}
        </QuietButton>
      )}
      <ol class="events bare-list">
        {events.slice(first).map(({ event }, index) => (
          <li key={first + index}>
            <Disclosure
              summary={
                <>
                  <span class="muted">{first + index + 1}</span>
                  <b class={isCallers(event) ? 'sent' : undefined}>{Object.keys(event)[0]}</b>
                  <span class="clip">{summaryOf(event).slice(0, 120)}</span>
                </>
              }
            >
              {() => <Json value={event} />}
            </Disclosure>
          </li>
        ))}
      </ol>
    </>
  );
}
