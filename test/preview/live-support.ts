import { once } from 'node:events';
import { createConnection, createServer } from 'node:net';
import { onTestFinished } from 'vitest';
import { outputOf, textOf } from '../../src/protocol/parts.ts';
import { HEADERS } from './support.ts';

/** Takes inputs until one says "end", and gives them all. */
export async function listener(task) {
  const heard = [];
  for (let input = await task.receive('next'); input.text !== 'end'; input = await task.receive('next'))
    heard.push(
      input.chunk ? `${input.chunk.artifactId}:${input.text}${input.chunk.lastChunk ? '.' : ''}` : input.text,
    );
  return heard.join();
}

export const resultOf = (task) => outputOf(task).map(textOf).join();
export const audio = (text) => ({ artifactId: 'mic', parts: [{ text }] });

/** The card of a server, with every address leading through another port. */
export async function cardThrough(server, port) {
  const card = await (await fetch(`${server.url}/.well-known/agent-card.json`, { headers: HEADERS })).text();
  return { url: JSON.parse(card.replaceAll(`:${new URL(server.url).port}`, `:${port}`)) };
}

/** Passes connections on to the servers in turn, and can cut them all, or every one from now on. */
export async function cuttingProxy(servers) {
  const sockets = new Set();
  let [count, isDown] = [0, false];
  const proxy = createServer((near) => {
    const { url } = servers[count++ % servers.length];
    if (isDown) return near.destroy();
    const far = createConnection(Number(new URL(url).port), '127.0.0.1');
    for (const [one, other] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(
        one
          .setNoDelay()
          .on('error', () => {})
          .on('close', () => other.destroy()),
      );
      one.pipe(other);
    }
  }).listen(0, '127.0.0.1');
  await once(proxy, 'listening');
  const cut = () => {
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(() => cut(proxy.close()));
  const goDown = () => {
    isDown = true;
    cut();
  };
  return { cut, goDown, card: await cardThrough(servers[0], proxy.address().port), connections: () => count };
}
