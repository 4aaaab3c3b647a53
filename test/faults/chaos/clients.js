import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { createParser } from 'eventsource-parser';
import { Agent, request } from 'undici';

/** Longer than a heartbeat, so that only a paused replica is given up on. */
const dispatcher = new Agent({ headersTimeout: 4000, bodyTimeout: 4000 });
const HEADERS = { authorization: 'Bearer load', 'a2a-version': '1.0', 'content-type': 'application/json' };

/** A task that takes this long is left for the checker to report. One that is on hold may be tried by old code many times. */
const PATIENCE_MS = 300_000;

export const stateIn = (event) => (event.task ?? event.statusUpdate)?.status.state.replace('TASK_STATE_', '');
export const isEnd = (event) => ['COMPLETED', 'FAILED', 'CANCELED', 'REJECTED'].includes(stateIn(event));

/** An event's share of an artifact. Empty text only marks the end of one. */
export const partsIn = (event) =>
  event.artifactUpdate?.artifact.parts.filter(({ text }) => text !== '') ?? [];

/** Keeps, for each task, the numbers, states and parts of the notifications that came. */
export async function startWebhook() {
  const received = new Map();
  const server = createServer(async (incoming, response) => {
    const event = await json(incoming).catch(() => undefined);
    const [taskId, , seq] = incoming.headers['webhook-id'].split('.');
    if (event)
      received.set(taskId, [
        ...(received.get(taskId) ?? []),
        { seq: Number(seq), isEnd: isEnd(event), parts: partsIn(event) },
      ]);
    response.end();
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return { url: `http://127.0.0.1:${server.address().port}`, received };
}

/** Sees one task through, on whichever replicas answer, and gives the history of what it was told. */
export async function playTask({ kind, webhookUrl, pickUrl, answerAfterMs }) {
  const history = {
    kind,
    hasWebhook: Boolean(webhookUrl),
    seen: [],
    answered: false,
    cancelResult: undefined,
  };
  const deadline = Date.now() + PATIENCE_MS;
  const post = (path, body, headers) =>
    request(pickUrl() + (path.startsWith('/callbacks') ? path : `/a2a/rest${path}`), {
      method: 'POST',
      headers: { ...HEADERS, ...headers },
      body: JSON.stringify(body ?? {}),
      dispatcher,
    });

  /** The same request until a replica gives an answer that is not "try again". */
  async function insist(path, body, headers) {
    for (; Date.now() < deadline; await sleep(100)) {
      const answer = await post(path, body, headers)
        .then(
          async ({ statusCode, body: text }) => ({ statusCode, json: await text.json() }),
          () => undefined,
        )
        .catch(() => undefined);
      if (answer && answer.statusCode !== 503 && answer.statusCode !== 429) return answer;
    }
    return { statusCode: 0, json: {} };
  }

  const send = (text, fields, webhook) =>
    insist('/message:send', {
      message: { messageId: randomUUID(), role: 'ROLE_USER', parts: [{ text }], ...fields },
      configuration: { returnImmediately: true, taskPushNotificationConfig: webhook },
    });

  async function download(url) {
    for (; Date.now() < deadline; await sleep(100)) {
      const text = await request(pickUrl() + new URL(url).pathname, { headers: HEADERS, dispatcher })
        .then(({ statusCode, body }) => (statusCode === 503 ? void body.dump() : body.text()))
        .catch(() => undefined);
      if (text !== undefined) return text;
    }
  }

  /** Does what an event asks of the caller or of an outside system. Each callback is posted twice. */
  async function react({ statusUpdate, artifactUpdate }) {
    const { message } = statusUpdate?.status ?? {};
    const [part] = (message ?? artifactUpdate?.artifact)?.parts ?? [];
    if (part?.url) history.downloaded = await download(part.url);
    for (const event of part?.data ? ['deposit', 'deposit', 'rest', 'rest'] : [])
      await insist(part.data.callback, event, { 'idempotency-key': event });
    if (stateIn({ statusUpdate }) !== 'INPUT_REQUIRED') return;
    if (kind !== 'ask') await sleep(answerAfterMs);
    const { statusCode } = await send('yes', { taskId: id, metadata: { inReplyTo: message.messageId } });
    history.answered ||= statusCode === 200;
  }

  const sent = await send(
    kind,
    kind === 'count' && { contextId: 'counting' },
    webhookUrl && { url: webhookUrl },
  );
  const id = sent.json.task?.id;
  if (!id) return { ...history, refusal: sent };
  const canceling = kind === 'cancel' && sleep(150).then(() => insist(`/tasks/${id}:cancel`));

  // Event 1 is the snapshot that the send gave.
  for (let lastId = 1; !history.seen.some(({ event }) => isEnd(event)) && Date.now() < deadline; ) {
    try {
      const { statusCode, body } = await post(
        `/tasks/${id}:subscribe`,
        {},
        { 'last-event-id': String(lastId) },
      );
      const events = [];
      const parser = createParser({ onEvent: (event) => event.id && events.push(event) });
      const decoder = new TextDecoder();
      for await (const chunk of body) {
        if (Date.now() > deadline) break;
        parser.feed(decoder.decode(chunk, { stream: true }));
        for (const { id: seq, data } of events.splice(0)) {
          lastId = Number(seq);
          history.seen.push({ seq: lastId, event: JSON.parse(data) });
          await react(JSON.parse(data));
        }
      }
      if (statusCode !== 200) await sleep(100);
    } catch {
      await sleep(100);
    }
  }
  if (canceling) history.cancelResult = (await canceling).statusCode;
  return { ...history, id };
}
