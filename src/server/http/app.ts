import { type Context, Hono } from 'hono';
import { A2AError, quote } from '../../protocol/errors.ts';
import { CARD_PATH } from '../../protocol/read-card.ts';
import { type Core, type Endpoint, HTTP_BINDINGS } from '../core.ts';
import { answerCall, type Mount } from './answer-call.ts';
import { cardAnswerer } from './answer-card.ts';
import { answerHealth, answerMetrics, answerReadiness } from './answer-probes.ts';
import { errorReply } from './error-reply.ts';
import { Exchange, type HttpReply, type NodeBindings } from './exchange.ts';
import { allowOrigin, ownOrigin } from './origins.ts';

export type App = Hono<{ Bindings: NodeBindings }>;

/** Routes HTTP to an agent under `basePath`. Every answer is JSON or an event stream, except the metrics. */
export function createApp(core: Core, endpoint: Endpoint, basePath: string): App {
  const { publicUrl, allowedOrigins } = core.settings;
  const app: App = new Hono();

  const route =
    (answer: (http: Exchange) => HttpReply | Promise<HttpReply>) =>
    async (context: Context<{ Bindings: NodeBindings }>) => {
      const http = new Exchange(context.req.raw, context.env);
      if (allowOrigin(http, allowedOrigins)) return http.send({ status: 204, headers: {} });
      try {
        return http.send(await answer(http));
      } catch (err) {
        if (err instanceof A2AError) return http.send(errorReply(core, err));
        core.log.error({ err }, 'request failed');
        return http.send(errorReply(core, new A2AError('INTERNAL_ERROR', 'Internal error')));
      }
    };

  const mount: Mount = {
    core,
    endpoint,
    path: basePath,
    baseUrl: (http) => publicUrl ?? ownOrigin(http) + basePath,
  };
  for (const binding of HTTP_BINDINGS) {
    app.all(
      `${basePath}${binding.path}/*`,
      route((http) => answerCall(mount, binding, http)),
    );
  }
  app.get(basePath + CARD_PATH, route(cardAnswerer(mount)));
  app.get(`${basePath}/healthz`, route(answerHealth));
  app.get(
    `${basePath}/readyz`,
    route(() => answerReadiness(core)),
  );
  app.get(
    `${basePath}/metrics`,
    route((http) => answerMetrics(core, http)),
  );
  app.notFound(
    route(({ method, pathname }) => {
      const hint = `The agent card, at ${basePath}${CARD_PATH}, gives the agent's addresses. A handler that is mounted under a path needs that path as basePath`;
      throw new A2AError('METHOD_NOT_FOUND', `Nothing answers ${method} ${quote(pathname)}. ${hint}`);
    }),
  );
  return app;
}
