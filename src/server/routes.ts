import { type Context, Hono } from 'hono';
import { A2AError, quote } from '../protocol/errors.ts';
import { CARD_PATH } from '../protocol/read-card.ts';
import { HTTP_BINDINGS } from './agents/interfaces.ts';
import { consoleRoutes } from './console/routes.ts';
import { Exchange, type HttpReply, type NodeBindings } from './http/exchange.ts';
import { answerCall } from './http/handle-call.ts';
import { allowOrigin, ownOrigin } from './http/origins.ts';
import { errorReply } from './http/replies.ts';
import type { Site } from './http/requests.ts';
import { answerKeys, cardAnswerer } from './http/routes/cards.ts';
import { answerCatalogue } from './http/routes/catalogue.ts';
import { answerDeliveries, answerRetry } from './http/routes/deliveries.ts';
import { answerHealth, answerMetrics, answerReadiness } from './http/routes/probes.ts';
import { answerMcp } from './mcp/route.ts';
import { JWKS_PATH, type ServerServices } from './services/services.ts';

export type App = Pick<Hono<{ Bindings: NodeBindings }>, 'fetch'>;

/** Routes HTTP to the agents under `basePath`. Every answer is JSON or an event stream, except the metrics and the console's files. */
function routesFor(services: ServerServices, basePath: string): App {
  const { publicUrl, allowedOrigins, mcp } = services.settings;
  const app = new Hono<{ Bindings: NodeBindings }>();

  const route =
    (answer: (http: Exchange) => HttpReply | Promise<HttpReply>) =>
    async (context: Context<{ Bindings: NodeBindings }>) => {
      const http = new Exchange(context.req.raw, context.env);
      if (allowOrigin(http, allowedOrigins)) return http.send({ status: 204, headers: {} });
      try {
        return http.send(await answer(http));
      } catch (err) {
        if (err instanceof A2AError) return http.send(errorReply(services, err));
        services.log.error({ err }, 'request failed');
        return http.send(errorReply(services, new A2AError('INTERNAL_ERROR', 'Internal error')));
      }
    };

  const site: Site = {
    services,
    basePath,
    serverUrl: (http) => publicUrl ?? ownOrigin(http, services.signingKeys.length > 0) + basePath,
  };
  const get = (path: string, answer: Parameters<typeof route>[0]) => app.get(basePath + path, route(answer));

  for (const endpoint of services.endpoints.values()) {
    const { path } = endpoint;
    for (const binding of HTTP_BINDINGS) {
      app.all(
        `${basePath}${path}${binding.path}/*`,
        route((http) => answerCall(site, endpoint, binding, http)),
      );
    }
    get(path + CARD_PATH, cardAnswerer(site, endpoint));
    for (const tenant of Object.keys(services.settings.tenants)) {
      get(`${path}/tenants/${tenant}${CARD_PATH}`, cardAnswerer(site, endpoint, tenant));
    }
  }
  // The reason keeps a client from going on to the card at the origin, and so to another agent or tenant.
  for (const path of ['/agents/:name', '/tenants/:name', '/agents/:name/tenants/:tenant']) {
    get(path + CARD_PATH, ({ pathname }) => {
      const message = `There is no such agent or tenant: ${quote(pathname)}. ${basePath}/agents lists them`;
      throw new A2AError('CARD_NOT_FOUND', message);
    });
  }
  if (services.signingKeys.length > 0) get(JWKS_PATH, () => answerKeys(site));
  get('/agents', (http) => answerCatalogue(site, http));
  get('/push/deliveries', (http) => answerDeliveries(services, http));
  app.post(
    `${basePath}/push/retry`,
    route((http) => answerRetry(services, http)),
  );
  for (const [method, path, answer] of consoleRoutes(site)) app.on(method, basePath + path, route(answer));
  if (mcp)
    app.all(
      `${basePath}/mcp`,
      route((http) => answerMcp(site, http, mcp.waitMs)),
    );
  get('/healthz', answerHealth);
  get('/readyz', () => answerReadiness(services));
  get('/metrics', (http) => answerMetrics(services, http));
  app.notFound(
    route(({ method, pathname }) => {
      const hint = `The agent card, at ${basePath}${CARD_PATH}, gives the agent's addresses. A handler that is mounted under a path needs that path as basePath`;
      throw new A2AError('METHOD_NOT_FOUND', `Nothing answers ${method} ${quote(pathname)}. ${hint}`);
    }),
  );
  return app;
}

/** The routes are made afresh after a reload, and the cached cards with them. */
export function createApp(services: ServerServices, basePath: string): App {
  let [endpoints, app] = [services.endpoints, routesFor(services, basePath)];
  return {
    fetch(request, node) {
      if (endpoints !== services.endpoints)
        [endpoints, app] = [services.endpoints, routesFor(services, basePath)];
      return app.fetch(request, node);
    },
  };
}
