export { serveRemoteAgent } from './remote-agent.ts';
export { Upstream } from './upstream.ts';
