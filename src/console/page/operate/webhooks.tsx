import { useState } from 'preact/hooks';
import { DELIVERY_STATES, type Delivery } from '../../../store/webhook-store.ts';
import { API } from '../server.ts';
import { Badge, type Tone } from '../ui/badge.tsx';
import { Button } from '../ui/buttons.tsx';
import { Choices } from '../ui/choices.tsx';
import { formatTime, pluralize } from '../ui/format.ts';
import { useLoaded } from '../ui/hooks.ts';
import { Empty, ErrorNotice } from '../ui/notices.tsx';
import { Pager } from '../ui/pager.tsx';
import { type Params, setFilter, taskLink } from '../ui/route.ts';
import type { Viewer } from '../viewer.ts';

const PAGE_SIZE = 50;

const TONES: Record<Delivery['state'], Tone> = {
  delivered: 'good',
  pending: 'busy',
  retrying: 'wait',
  'given-up': 'bad',
};

const STATES: { value: string | undefined; text: string }[] = [
  { value: undefined, text: 'all' },
  ...DELIVERY_STATES.map((value) => ({ value, text: value.replace('-', ' ') })),
];

const isFailing = (state: string | undefined) => state === 'retrying' || state === 'given-up';
const timeText = (iso: string) => formatTime(Date.parse(iso));

function Row({ delivery, onRetry }: { delivery: Delivery; onRetry(): void }) {
  const { taskId, origin, state, pendingEvents, attempts, lastError, nextAttemptAt, failingSince } = delivery;
  return (
    <tr>
      <td>
        <Badge tone={TONES[state]}>{state.replace('-', ' ')}</Badge>
      </td>
      <td>
        {origin}
        <small>
          <a href={taskLink(taskId)}>{taskId}</a>
        </small>
      </td>
      <td>
        {delivery.caller}
        <small>{[delivery.agent, delivery.tenant].filter(Boolean).join(' · ')}</small>
      </td>
      <td>
        <small class="inline">{failingSince ? 'Failing since' : 'Task changed'}</small>{' '}
        {timeText(failingSince ?? delivery.statusAt)}
      </td>
      <td class={state === 'delivered' ? 'muted' : undefined}>
        {lastError}
        <small class="wraps">
          {[
            attempts > 0 && pluralize(attempts, 'failure'),
            pendingEvents > 0 && `${pluralize(pendingEvents, 'event')} owed`,
            nextAttemptAt && `next attempt at ${timeText(nextAttemptAt)}`,
          ]
            .filter(Boolean)
            .join(', ')}
        </small>
      </td>
      <td class="number">{isFailing(state) && <Button onClick={onRetry}>Retry now</Button>}</td>
    </tr>
  );
}

interface Props {
  viewer: Viewer;
  tenant: string | undefined;
  params: Params;
}

export function Webhooks({ viewer: { server, session }, tenant, params: { state, after } }: Props) {
  const { operate } = session.may;
  const base = operate ? API : '/push';
  const [action, setAction] = useState<{ error?: unknown; retried?: number; isBusy?: true }>({});
  const query = { state, tenant, pageToken: after, pageSize: PAGE_SIZE };
  const { value, error, reload } = useLoaded(
    (signal) =>
      server.get<{ deliveries: Delivery[]; nextPageToken?: string }>(`${base}/deliveries`, query, signal),
    [state, after],
    2000,
  );
  function retry(which: object) {
    setAction({ isBusy: true });
    server
      .post<{ retried?: number }>(`${base}/retry`, { ...which, tenant })
      .then(setAction, (error) => setAction({ error }))
      .then(reload);
  }

  return (
    <div class="page stack">
      <header class="row">
        <h2>{operate ? "Every caller's webhooks" : 'Your webhooks'}</h2>
        <span class="grow" />
        <Choices
          label="State"
          choices={STATES}
          chosen={state}
          onChoose={(value) => setFilter({ state: value })}
        />
        {(!state || isFailing(state)) && (
          <Button
            disabled={action.isBusy || !value?.deliveries.length}
            onClick={() => retry({ all: true, state })}
          >
            Retry all {state?.replace('-', ' ') ?? 'failing'}
          </Button>
        )}
      </header>
      <ErrorNotice error={action.error ?? error} />
      {action.retried !== undefined && (
        <p class="notice busy" role="status">
          {pluralize(action.retried, 'webhook')} queued to be tried again.
        </p>
      )}
      <div class="panel wide">
        <table class="data stacks">
          <thead>
            <tr>
              <th>State</th>
              <th>Webhook and task</th>
              <th>Caller and agent</th>
              <th>Time</th>
              <th>Last error</th>
              <th aria-label="Action" />
            </tr>
          </thead>
          <tbody>
            {value?.deliveries.map((delivery) => (
              <Row
                key={`${delivery.taskId} ${delivery.id}`}
                delivery={delivery}
                onRetry={() => retry({ taskId: delivery.taskId, id: delivery.id })}
              />
            ))}
          </tbody>
        </table>
        {value?.deliveries.length === 0 && (
          <Empty title="No webhooks">A caller registers one for a task.</Empty>
        )}
        <footer class="bar row">
          <span class="muted grow">Latest registration first</span>
          <Pager after={after} next={value?.nextPageToken} />
        </footer>
      </div>
    </div>
  );
}
