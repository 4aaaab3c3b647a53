import type { TransportOptions } from '../bindings/transport.ts';
import { hasReason } from '../protocol/errors.ts';
import type { StreamResponse } from '../protocol/types.ts';
import { protocolAt } from '../protocol/versions.ts';
import { pause } from '../support/pause.ts';
import type { Remote } from './remote-agent.ts';

const SNAPSHOT_WAIT_MS = 500;

/**
 * 0.3 does not promise that a subscription starts with the task. It is then unknown which events a fetched task
 * already holds, so each event only triggers another fetch of the task.
 */
async function* withSnapshots(
  remote: Remote,
  id: string,
  { signal, position }: TransportOptions,
): AsyncGenerator<StreamResponse> {
  const left = new AbortController();
  const either = signal ? AbortSignal.any([signal, left.signal]) : left.signal;
  const events = remote.stream('SubscribeToTask', { id }, { signal: either, position });
  const snapshot = async () => {
    // Resuming from an event would repeat what the snapshot holds.
    if (position) position.lastEventId = undefined;
    return { task: await remote.call('GetTask', { id }, { signal }) };
  };
  let opened = false;
  try {
    const opening = events.next();
    if (!(await Promise.race([opening, pause(SNAPSHOT_WAIT_MS, either)]))) yield await snapshot();
    const first = await opening;
    opened = true;
    if (first.done) return;
    const hasSnapshot = first.value.task !== undefined;
    yield hasSnapshot ? first.value : await snapshot();
    for await (const event of events) yield hasSnapshot ? event : await snapshot();
  } catch (error) {
    // Python's 0.3 HTTP+JSON server refuses a subscriber by cutting the stream, so the task may have finished.
    if (!opened && hasReason(error, 'CONNECTION_LOST')) yield await snapshot();
    throw error;
  } finally {
    left.abort();
    await events.return(undefined).catch(() => undefined);
  }
}

/** A task's events, of which the first is the task itself unless the stream resumes from a position. */
export function subscription(
  remote: Remote,
  id: string,
  options: TransportOptions,
): AsyncGenerator<StreamResponse> {
  return protocolAt(remote.interface)?.subscriptionStartsWithTask || options.position?.lastEventId
    ? remote.stream('SubscribeToTask', { id }, options)
    : withSnapshots(remote, id, options);
}
