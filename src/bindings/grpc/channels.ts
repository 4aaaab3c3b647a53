import { type ChannelOptions, Client, connectivityState, credentials } from '@grpc/grpc-js';
import { LRUCache } from 'lru-cache';
import { A2AError, messageOf } from '../../protocol/errors.ts';
import { USER_AGENT } from '../../support/product.ts';
import { proxyCredentials, proxyFor } from '../../support/proxy.ts';
import type { GrpcOptions } from '../transport.ts';

/** Shared, so that clients need no closing. A channel that is dropped from here disconnects once it is idle. */
const channels = new LRUCache<string, Client>({ max: 200 });

const hostAndPort = ({ hostname, port, protocol }: URL) =>
  `${hostname}:${port || (protocol === 'https:' ? 443 : 80)}`;

/** The library reads the proxy variables by other rules than the HTTP bindings do, so it is given the route. */
function routeTo(url: URL): { target: string; options?: ChannelOptions } {
  try {
    const proxy = proxyFor(url);
    if (!proxy) return { target: hostAndPort(url) };
    if (proxy.protocol !== 'http:') throw new Error('it needs a proxy with an http:// URL');
    const secret = proxyCredentials(proxy);
    return {
      target: hostAndPort(proxy),
      options: {
        'grpc.default_authority': hostAndPort(url),
        'grpc.http_connect_target': `dns:${hostAndPort(url)}`,
        ...(secret && { 'grpc.http_connect_creds': secret }),
      },
    };
  } catch (error) {
    throw new A2AError('UNREACHABLE', `Cannot reach ${url.host} by gRPC: ${messageOf(error)}`);
  }
}

export function channelTo(
  url: URL,
  { tls = {}, maxResponseLength }: Pick<GrpcOptions, 'tls' | 'maxResponseLength'>,
): Client {
  const route = routeTo(url);
  const key = JSON.stringify([url.origin, route, tls, maxResponseLength]);
  const known = channels.get(key);
  if (known) return known;
  const secure = url.protocol === 'https:';
  const [ca, privateKey, cert] = [tls.ca, tls.key, tls.cert].map((pem) => (pem ? Buffer.from(pem) : null));
  const client = new Client(
    `dns:${route.target}`,
    secure ? credentials.createSsl(ca, privateKey, cert) : credentials.createInsecure(),
    {
      ...route.options,
      'grpc.primary_user_agent': USER_AGENT,
      'grpc.max_receive_message_length': maxResponseLength,
      'grpc.initial_reconnect_backoff_ms': 100,
      'grpc.max_reconnect_backoff_ms': 2000,
      'grpc.client_idle_timeout_ms': 60_000,
      'grpc.enable_http_proxy': 0,
      'grpc.enable_channelz': 0,
      'grpc.service_config_disable_resolution': 1,
    },
  );
  channels.set(key, client);
  return client;
}

/** A channel reports why it is down only through a failed call, so this makes a harmless one. */
function whyDown(client: Client): Promise<string> {
  const empty = () => Buffer.alloc(0);
  return new Promise((resolve) => {
    client.makeUnaryRequest(
      '/grpc.health.v1.Health/Check',
      empty,
      empty,
      null,
      { deadline: Date.now() + 100 },
      (error) => resolve(error?.details.replace(/\.? Resolution note:.*/s, '') ?? 'it has only just come up'),
    );
  });
}

/** Connects before a call is made. A failure here, unlike the call's, shows that nothing was sent. */
export async function connected(client: Client, url: URL, timeoutMs: number): Promise<void> {
  const channel = client.getChannel();
  const deadline = Date.now() + timeoutMs;
  for (
    let state = channel.getConnectivityState(true);
    state !== connectivityState.READY;
    state = channel.getConnectivityState(true)
  ) {
    const failure =
      state === connectivityState.TRANSIENT_FAILURE ||
      (await new Promise<Error | undefined>((resolve) =>
        channel.watchConnectivityState(state, deadline, resolve),
      ));
    if (failure)
      throw new A2AError(
        'UNREACHABLE',
        `Cannot reach ${url.host} by gRPC: ${failure === true ? await whyDown(client) : 'no connection in time'}`,
      );
  }
}
