import fastify from 'fastify';
import { createHandler } from 'tasuki';
import flightDesk from '../flight-desk/agent.ts';

const desk = await createHandler(flightDesk, { basePath: '/desk' });

const app = fastify();
// In a plugin, so that only the agent's requests are left unparsed.
app.register(async (scope) => {
  scope.removeAllContentTypeParsers();
  scope.addContentTypeParser('*', (_request, _body, done) => done(null));
  scope.all('/desk/*', (request, reply) => {
    reply.hijack();
    desk.listener(request.raw, reply.raw);
  });
});
app.post('/feedback', (request) => ({ received: request.body }));

const address = await app.listen({ port: Number(process.env.PORT ?? 3000), host: '127.0.0.1' });
console.log(`The agent is at ${address}/desk`);

// The agent closes first, since the server would wait for its open streams.
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => desk.close().then(() => app.close()));
