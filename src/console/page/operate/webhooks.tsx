import { useState } from 'preact/hooks';
import { DELIVERY_STATES, type Delivery } from '../../../store/webhook-store.ts';
import { API, type Viewer } from '../server.ts';
import { Badge, type Tone } from '../ui/badge.tsx';
import { Button } from '../ui/buttons.tsx';
import { Choices } from '../ui/choices.tsx';
import { formatTime } from '../ui/format.ts';
import { useLoaded } from '../ui/hooks.ts';
import { Empty, ErrorNotice } from '../ui/notices.tsx';
import { taskLink } from '../ui/route.ts';

const TONES: Record<Delivery['state'], Tone> = {
  delivered: 'good',
  pending: 'busy',
  retrying: 'wait',
  'given-up': 'bad',
};

const STATES = [
  { value: undefined, text: 'all' },
  ...DELIVERY_STATES.map((value) => ({ value, text: value.replace('-', ' ') })),
];

function Row({ delivery, onRetry }: { delivery: Delivery; onRetry(): void }) {
  const { taskId, origin, state, pendingEvents, attempts, lastError, nextAttemptAt } = delivery;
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
      <td class="number" data-label="Events owed: ">
        {pendingEvents}
      </td>
      <td class="number" data-label="Failures: ">
        {attempts}
      </td>
      <td class={state === 'delivered' ? 'muted' : undefined}>
        {lastError}
        {nextAttemptAt && <small>Next attempt at {formatTime(Date.parse(nextAttemptAt))}</small>}
      </td>
      <td class="number">
        {(state === 'retrying' || state === 'given-up') && <Button onClick={onRetry}>Retry now</Button>}
      </td>
    </tr>
  );
}

export function Webhooks({ server, session, tenant }: Viewer & { tenant: string | undefined }) {
  const { operate } = session.may;
  const base = operate ? API : '/push';
  const [state, setState] = useState<Delivery['state']>();
  const [actionError, setActionError] = useState<unknown>();
  const { value, error, reload } = useLoaded(
    (signal) => server.get<{ deliveries: Delivery[] }>(`${base}/deliveries`, { state, tenant }, signal),
    [state],
    2000,
  );
  const retry = ({ taskId, id }: Delivery) => {
    setActionError(undefined);
    server.post(`${base}/retry`, { taskId, id, tenant }).then(reload, setActionError);
  };

  return (
    <div class="page stack">
      <header class="row">
        <h2>{operate ? "Every caller's webhooks" : 'Your webhooks'}</h2>
        <span class="grow" />
        <Choices label="State" choices={STATES} chosen={state} onChoose={setState} />
      </header>
      <ErrorNotice error={actionError ?? error} />
      <div class="panel wide">
        <table class="data stacks">
          <thead>
            <tr>
              <th>State</th>
              <th>Webhook and task</th>
              <th class="number">Events owed</th>
              <th class="number">Failures</th>
              <th>Last error</th>
              <th aria-label="Action" />
            </tr>
          </thead>
          <tbody>
            {value?.deliveries.map((delivery) => (
              <Row
                key={`${delivery.taskId} ${delivery.id}`}
                delivery={delivery}
                onRetry={() => retry(delivery)}
              />
            ))}
          </tbody>
        </table>
        {value?.deliveries.length === 0 && (
          <Empty title="No webhooks">A caller registers one for a task.</Empty>
        )}
      </div>
    </div>
  );
}
