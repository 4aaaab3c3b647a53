import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import { type Context, Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { jsonRpcBinding } from '../../bindings/jsonrpc/server.ts';
import { encodeStatus } from '../../bindings/rest/server.ts';
import { openRemote } from '../../client/connect.ts';
import type { ConnectOptions } from '../../client/options.ts';
import { A2AError } from '../../protocol/errors.ts';
import { FILES_PATH, fileNotFound } from '../../protocol/files.ts';
import { CARD_PATH } from '../../protocol/read-card.ts';
import { hash } from '../../support/hash.ts';
import { describeUrl } from '../../support/urls.ts';
import type { SessionAnswer } from '../api/types.ts';
import { createChecker } from '../checker.ts';
import { CONSOLE_PATH, FILE_PATHS, serveFile } from '../files.ts';
import { asA2AError, pageProtocolOf, relayCall, throwAsAgents } from './relay.ts';

const HOST = '127.0.0.1';
const MAX_REQUEST_BYTES = 64 * 1024 * 1024;

const newKey = () => randomBytes(24).toString('base64url');

/** Compares hashes, so that the time taken reveals nothing about the key. */
const hasKey = ({ req }: Context, key: string) =>
  hash('sha256', req.header('authorization') ?? '') === hash('sha256', `Bearer ${key}`);

/** Origin stops another site's request, and Host stops DNS rebinding. */
function checkOrigin({ req }: Context): void {
  const { hostname, origin } = new URL(req.url);
  if (![HOST, 'localhost'].includes(hostname) || (req.header('origin') ?? origin) !== origin)
    throw new A2AError('PERMISSION_DENIED', 'Only its own page may use this console');
}

/** Serves the console for a remote agent, on loopback. The agent's credentials never reach the browser. */
export async function openLocalConsole(url: string, options: ConnectOptions, port: number) {
  const { remote, files, found } = await openRemote(url, options);
  const { name } = found.card;
  const protocol = pageProtocolOf(remote);
  const [key, oneUseKey] = [newKey(), newKey()];
  let isOneUseKeySpent = false;
  const runChecker = createChecker();

  const app = new Hono()
    .onError((error) => {
      const { status, body } = encodeStatus(asA2AError(error));
      return new Response(body, { status, headers: { 'content-type': 'application/json' } });
    })
    .use((context, next) => {
      checkOrigin(context);
      context.header('cache-control', 'no-store');
      return next();
    })
    .on('GET', FILE_PATHS, async ({ req }) => {
      const { body, ...init } = await serveFile(req.path, req.header('if-none-match'));
      return new Response(body, init);
    })
    .get(`${CONSOLE_PATH}/api/session`, (context) => {
      const usesOneUseKey = !isOneUseKeySpent && hasKey(context, oneUseKey);
      isOneUseKeySpent ||= usesOneUseKey;
      if (!usesOneUseKey && !hasKey(context, key))
        return context.json({ signIn: [{ kind: 'link' }] } satisfies SessionAnswer);
      const { protocolBinding, protocolVersion } = remote.interface;
      return context.json({
        session: {
          key,
          owner: describeUrl(url),
          remote: { url: describeUrl(url), via: `${protocolBinding} ${protocolVersion}` },
          may: { operate: false, seeCalls: false, check: true },
          agents: [
            {
              id: 'remote',
              name,
              path: '',
              rpcPath: jsonRpcBinding.path,
              version: protocol.version,
            },
          ],
        },
      } satisfies SessionAnswer);
    })
    .use((context, next) => {
      if (hasKey(context, key)) return next();
      throw new A2AError('UNAUTHENTICATED', 'Open the link that tasuki console printed');
    })
    .post(FILES_PATH, async (context) => {
      const { body, signal, headers } = context.req.raw;
      const { filename, mediaType } = context.req.query();
      const size = Number(headers.get('content-length')) || undefined;
      return context.json(
        await files.upload(body ?? '', { filename, mediaType, size, signal }).catch(throwAsAgents),
      );
    })
    .use(
      bodyLimit({
        maxSize: MAX_REQUEST_BYTES,
        onError() {
          throw new A2AError(
            'REQUEST_TOO_LARGE',
            `The request is larger than the limit of ${MAX_REQUEST_BYTES} bytes`,
          );
        },
      }),
    )
    .get(CARD_PATH, (context) => context.json(found.document))
    .post(jsonRpcBinding.path, (context) => relayCall(remote, protocol, context))
    .post(`${FILES_PATH}/:store/:id/link`, async (context) => {
      const file = { url: context.req.path.replace(/\/link$/, '') };
      if (!files.locate(file.url)) throw fileNotFound();
      return context.json({ url: await files.signedUrl(file, { expiresInMs: 60_000 }).catch(throwAsAgents) });
    })
    .post(`${CONSOLE_PATH}/api/check`, async (context) => {
      const readOnly = (await context.req.json()).readOnly !== false;
      // The given signal is a time limit for connecting.
      const connect = { ...options, signal: undefined };
      const { signal } = context.req.raw;
      return context.json(await runChecker(url, { connect, readOnly, signal }).catch(throwAsAgents));
    });

  const server = createServer(getRequestListener(app.fetch, { overrideGlobalObjects: false })).listen(
    port,
    HOST,
  );
  await once(server, 'listening');
  const page = `http://${HOST}:${(server.address() as AddressInfo).port}${CONSOLE_PATH}`;
  return {
    name,
    link: `${page}#key=${key}`,
    /** Works once, so it may go on a browser's command line, where other users can read it. */
    oneUseLink: `${page}#key=${oneUseKey}`,
    async close() {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
}
