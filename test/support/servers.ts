import { once } from 'node:events';
import { createServer } from 'node:http';
import { onTestFinished } from 'vitest';
import { resolveAgents } from '../../src/server/agents/served-agents.ts';
import { readOptions, serveSchema } from '../../src/server/options/options.ts';
import { listen } from '../../src/server/serve.ts';
import { ServerServices } from '../../src/server/services/services.ts';
import { createLogger } from '../../src/server/telemetry/logger.ts';
import { freePort } from './postgres.js';

export const TOKENS = { alice: 'token-of-alice', bob: 'token-of-bob' };

export function agentWith(members) {
  return { name: 'Test agent', description: 'Does as the test says.', version: '1.0.0', ...members };
}

/** The real logger, with its lines kept in `logs`. */
export function capturedLog() {
  const logs = [];
  return { logs, logger: createLogger('debug', { write: (line) => logs.push(JSON.parse(line)) }) };
}

/** Serves an agent to Alice and Bob until the test ends. `agent` is its `run`, or members of its definition. */
export async function start(agent, options = {}, resources = {}) {
  const { logs, logger } = capturedLog();
  const definition = agent?.gateway
    ? agent
    : agent && agentWith(typeof agent === 'function' ? { run: agent } : agent);
  const settings = readOptions(serveSchema, {
    port: 0,
    store: ':memory:',
    auth: { tokens: TOKENS },
    drainMs: 0,
    logger,
    ...options,
  });
  const resolve = (host) => Promise.reject(new Error(`No test looks up ${host}`));
  const agents = await resolveAgents(definition, settings.agents);
  const services = await ServerServices.open(settings, agents, { resolve, ...resources });
  const server = await listen(services, settings);
  onTestFinished(() => server.close());
  return { ...server, logs, services };
}

/** A plain HTTP server on loopback that lasts as long as the test. */
export async function listenOnLoopback(listener) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const close = () => {
    server.closeAllConnections();
    return new Promise((resolve) => server.close(resolve));
  };
  onTestFinished(close);
  return { url: `http://127.0.0.1:${server.address().port}`, server, close };
}

/** An address of our own at which nothing listens any more. */
export async function closedUrl() {
  return `http://127.0.0.1:${await freePort()}`;
}

export async function metric({ url }, name) {
  const text = await (await fetch(`${url}/metrics`)).text();
  return Number(new RegExp(`^${name} (.*)$`, 'm').exec(text)[1]);
}
