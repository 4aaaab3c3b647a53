import { type Context, Hono } from 'hono';
import { jsonRpcBinding } from '../bindings/jsonrpc/server.ts';
import { apiRoutes } from '../console/api/routes.ts';
import { FILE_PATHS, serveFile } from '../console/files.ts';
import { A2AError, quote } from '../protocol/errors.ts';
import { FILES_PATH } from '../protocol/files.ts';
import { CARD_PATH, OLD_CARD_PATH } from '../protocol/read-card.ts';
import { CALLBACKS_PATH } from './agents/callback-url.ts';
import { uploadPathOf } from './agents/files-extension.ts';
import { HTTP_BINDINGS } from './agents/interfaces.ts';
import { type App, Exchange, type HttpReply, type NodeBindings } from './http/exchange.ts';
import { handleCall } from './http/handle-call.ts';
import { applyCors } from './http/origins.ts';
import { errorReply, jsonReply } from './http/replies.ts';
import { postCallback } from './http/routes/callbacks.ts';
import { CARD_VIEWS, cardHandler, getKeys } from './http/routes/cards.ts';
import { getCatalogue } from './http/routes/catalogue.ts';
import { consoleContext } from './http/routes/console.ts';
import { listDeliveries, retryDelivery } from './http/routes/deliveries.ts';
import { getFile, postFile, postLink } from './http/routes/files.ts';
import { cancelAnyTasks, listAnyTasks, retryAnyTasks } from './http/routes/operator.ts';
import { getHealth, getMetrics, getReadiness } from './http/routes/probes.ts';
import { getResourceMetadata, RESOURCE_METADATA_PATH } from './mcp/protected-resource.ts';
import { handleMcp } from './mcp/route.ts';
import { JWKS_PATH, type ServerServices } from './services/services.ts';

type Handler = (http: Exchange) => HttpReply | Promise<HttpReply>;

/** Routes HTTP to the agents under `basePath`. Every response is JSON or an event stream, except the metrics and files. */
function routesFor(services: ServerServices, basePath: string): App {
  const { publicUrl, allowedOrigins, mcp } = services.settings;
  const { signingKeys, requestBudget } = services;
  const options = { basePath, publicUrl, signsCards: signingKeys.length > 0, requestBudget };
  const app = new Hono<{ Bindings: NodeBindings }>();

  const route = (handler: Handler) => async (context: Context<{ Bindings: NodeBindings }>) => {
    const http = new Exchange(options, context.req.raw, context.env);
    if (applyCors(http, allowedOrigins)) return http.send({ status: 204, headers: {} });
    try {
      return http.send(await handler(http));
    } catch (err) {
      if (err instanceof A2AError) return http.send(errorReply(services, err));
      services.log.error({ err }, 'request failed');
      return http.send(errorReply(services, new A2AError('INTERNAL_ERROR', 'Internal error')));
    }
  };

  const on = (method: string, path: string, handler: Handler) =>
    app.on(method, basePath + path, route(handler));
  const get = (path: string, handler: Handler) => on('GET', path, handler);
  const getCard = (base: string, handler: Handler) => {
    for (const name of [CARD_PATH, OLD_CARD_PATH]) get(base + name, handler);
  };

  for (const endpoint of services.endpoints.values()) {
    const { path } = endpoint;
    for (const tenant of [undefined, ...Object.keys(services.settings.tenants)]) {
      const base = tenant === undefined ? path : `${path}/tenants/${tenant}`;
      const card = cardHandler(services, endpoint, tenant);
      for (const [below, view] of CARD_VIEWS) getCard(base + below, (http) => card(http, view));
    }
    for (const binding of HTTP_BINDINGS) {
      on('ALL', `${path}${binding.path}/*`, (http) => handleCall(services, endpoint, binding, http));
    }
    // Many clients never read the card, and post JSON-RPC to the address that they were given.
    for (const base of basePath + path ? [path, `${path}/`] : ['/'])
      on('POST', base, (http) => handleCall(services, endpoint, jsonRpcBinding, http));
    for (const tenant of endpoint.takesUploads ? [undefined, ...Object.keys(services.settings.tenants)] : [])
      on('POST', uploadPathOf(path, tenant), (http) => postFile(services, endpoint, tenant, http));
  }
  get(`${FILES_PATH}/:store/:id`, (http) => getFile(services, http));
  on('POST', `${FILES_PATH}/:store/:id/link`, (http) => postLink(services, http));
  // CARD_NOT_FOUND stops a client from falling back to the origin's card, which is another agent's or tenant's.
  for (const path of ['/agents/:name', '/tenants/:name', '/agents/:name/tenants/:tenant']) {
    for (const [below] of CARD_VIEWS)
      getCard(path + below, ({ pathname }) => {
        const message = `There is no such agent or tenant: ${quote(pathname)}. ${basePath}/agents lists them`;
        throw new A2AError('CARD_NOT_FOUND', message);
      });
  }
  if (options.signsCards) get(JWKS_PATH, () => getKeys(services));
  get('/agents', (http) => getCatalogue(services, http));
  on('ALL', `${CALLBACKS_PATH}/*`, (http) => postCallback(services, http));
  get('/operator/tasks', (http) => listAnyTasks(services, http));
  on('POST', '/operator/cancel', (http) => cancelAnyTasks(services, http));
  on('POST', '/operator/retry', (http) => retryAnyTasks(services, http));
  get('/push/deliveries', (http) => listDeliveries(services, http));
  on('POST', '/push/retry', (http) => retryDelivery(services, http));
  if (services.settings.console) {
    for (const path of FILE_PATHS) get(path, (http) => serveFile(path, http.header('if-none-match')));
    for (const [method, path, handler] of apiRoutes())
      on(method, path, async (http) => jsonReply(await handler(consoleContext(services, http))));
  }
  if (mcp) {
    on('ALL', '/mcp', (http) => handleMcp(services, http, mcp.waitMs));
    for (const path of ['', '/mcp'])
      get(RESOURCE_METADATA_PATH + path, (http) => getResourceMetadata(services, http));
  }
  get('/healthz', getHealth);
  get('/readyz', () => getReadiness(services));
  get('/metrics', (http) => getMetrics(services, http));
  app.notFound(
    route(({ method, pathname }) => {
      const hint = `The agent card, at ${basePath}${CARD_PATH}, gives the agent's addresses. A handler that is mounted under a path needs that path as basePath`;
      throw new A2AError('METHOD_NOT_FOUND', `Nothing answers ${method} ${quote(pathname)}. ${hint}`);
    }),
  );
  return app;
}

/** The routes are rebuilt after a reload, which also drops the cached cards. */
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
