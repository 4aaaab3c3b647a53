import { mockServer } from './mock-agent.ts';

export const ALLOW_LOOPBACK = { push: { allow: ['127.0.0.1'] } };

/** A webhook that keeps what it accepted in `accepted`. `statusOf` is told how many requests came before. */
export async function webhook(statusOf = () => 204) {
  const accepted = [];
  const server = await mockServer(async ({ body }, response) => {
    const status = await statusOf(server.requests.length - 1);
    if (status < 300) accepted.push(body);
    response.writeHead(status, { location: '/elsewhere' }).end();
  });
  return { ...server, accepted };
}
