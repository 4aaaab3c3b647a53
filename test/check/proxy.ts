import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { readEvents } from '../../src/bindings/read-body.ts';
import { parseJson } from '../../src/support/json.ts';
import { listenOnLoopback } from '../support/servers.ts';

const PASSED_ON =
  /^(authorization|a2a-|x-a2a-|content-type|accept$|if-none-match|etag|cache-control|www-auth)/;
const passedOn = (entries) => Object.fromEntries(entries.filter(([name]) => PASSED_ON.test(name)));

/** Stands between the agent and a webhook. `spoil` gives the notifications to pass on, and may answer in the webhook's place. */
async function relayFor(spoil) {
  const targets = [];
  const { url } = await listenOnLoopback(async (request, response) => {
    const target = targets[Number(request.url.slice(1))];
    const note = {
      headers: passedOn(Object.entries(request.headers)),
      body: JSON.parse(await text(request)),
    };
    for (const { headers, body } of spoil(note) ?? [note])
      await fetch(target, { method: 'POST', headers, body: JSON.stringify(body) }).catch(() => {});
    response.end();
  });
  return (target) => `${url}/${targets.push(target) - 1}`;
}

/**
 * A good server with one fault, which these members of `fault` make:
 * - `via`: the interfaces to list. By default, JSON-RPC 1.0 alone.
 * - `card(card, reply, call)` changes the card and its headers.
 * - `request(call)` changes a call, or gives a body to answer with.
 * - `reply(call, reply)` changes an answer, and `result(result, call)` each result in an answer or event.
 * - `events(events, call)` is a generator over the events of a stream.
 * - `inputs(lines)` is a generator over the lines of a body that stays open.
 * - `push(notification)` is as for the relay.
 */
export async function faultyProxy(upstream, fault) {
  const { via = ['JSONRPC 1.0'] } = fault;
  const relay = fault.push && (await relayFor(fault.push));
  const calls = [];

  function rewriteCard(card) {
    const own = JSON.parse(JSON.stringify(card).replaceAll(upstream.url, proxy.url));
    const isListed = (one) => via.includes(`${one.protocolBinding} ${one.protocolVersion}`);
    return {
      ...own,
      supportedInterfaces: own.supportedInterfaces.filter(isListed),
      additionalInterfaces: undefined,
    };
  }

  async function forward(call, response) {
    const leave = new AbortController();
    response.on('close', () => leave.abort());
    const body = call.inputs ?? (call.body ? JSON.stringify(call.body) : call.text || undefined);
    const { method, headers } = call;
    const answer = await fetch(upstream.url + call.path, {
      method,
      headers,
      body,
      signal: leave.signal,
      duplex: 'half',
    });
    const reply = { status: answer.status, headers: passedOn([...answer.headers]) };
    const spoil = (frame) => {
      if (frame?.result?.supportedInterfaces) frame.result = rewriteCard(frame.result);
      const result = frame?.jsonrpc ? frame.result : !frame?.error && frame;
      if (result) fault.result?.(result, call);
      return frame;
    };

    if (reply.headers['content-type']?.includes('event-stream')) {
      async function* events() {
        for await (const { data } of readEvents(answer.body.pipeThrough(new TextDecoderStream()), 1e6))
          yield spoil(JSON.parse(data));
      }
      response.writeHead(reply.status, reply.headers);
      for await (const event of fault.events?.(events(), call) ?? events())
        response.write(`data: ${typeof event === 'string' ? event : JSON.stringify(event)}\n\n`);
      return response.end();
    }
    reply.body = parseJson(await answer.text());
    if (call.path.includes('agent-card.json') && reply.status === 200) {
      reply.body = rewriteCard(reply.body);
      await fault.card?.(reply.body, reply, call);
    } else {
      spoil(reply.body);
      fault.reply?.(call, reply);
    }
    response.writeHead(reply.status, reply.headers).end(JSON.stringify(reply.body));
  }

  async function* inputsOf(request) {
    const lines = createInterface({ input: request.on('error', () => {}) })[Symbol.asyncIterator]();
    for await (const line of fault.inputs?.(lines) ?? lines) yield Buffer.from(`${line}\n`);
  }

  const proxy = await listenOnLoopback(async (request, response) => {
    const isLive = request.headers['content-type'] === 'application/x-ndjson';
    const sent = isLive ? '' : await text(request);
    const body = parseJson(sent);
    const call = {
      method: request.method,
      path: request.url,
      headers: passedOn(Object.entries(request.headers)),
      text: sent,
      inputs: isLive ? inputsOf(request) : undefined,
      body,
      name: body?.method,
      params: body?.params ?? {},
    };
    calls.push(call);
    const webhook = call.params.configuration?.taskPushNotificationConfig;
    if (relay && webhook) webhook.url = relay(webhook.url);
    const own = await fault.request?.(call);
    if (!own) return forward(call, response).catch(() => response.destroy());
    response.writeHead(own.status ?? 200, { 'content-type': 'application/json' });
    response.end(JSON.stringify({ jsonrpc: '2.0', id: body?.id, ...own, status: undefined }));
  });
  return { url: proxy.url, calls };
}
