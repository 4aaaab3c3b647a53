import { connect, type Socket } from 'node:net';
import type { Link } from '../wire/link.ts';
import { isFromService, unknownTask } from './probe.ts';

const POLL_MS = 250;
/** Far less than any server lets a new connection be silent. */
const HOLD_MS = 1000;

/**
 * Watches for the agent to go away. A connection that is cut shows even the shortest restart, and a call that fails
 * shows one behind a proxy, which keeps its connections.
 */
export function watchForOutage(link: Link) {
  const { hostname, port, protocol } = link.url;
  const address = {
    host: hostname.replace(/^\[|\]$/g, ''),
    port: Number(port || (protocol === 'https:' ? 443 : 80)),
  };
  const held = new Set<Socket>();
  let [seen, isCalling] = [false, false];

  const release = (socket: Socket) => held.delete(socket) && socket.destroy();
  function hold(): void {
    const socket = connect(address, () => socket.once('close', () => (seen ||= held.has(socket))));
    held.add(socket.on('error', () => {}).resume());
    setTimeout(release, HOLD_MS, socket).unref();
  }
  async function call(): Promise<void> {
    if (isCalling || seen) return;
    isCalling = true;
    const answer = await link.call('GetTask', unknownTask()).catch(() => undefined);
    if (answer && !isFromService(link, answer)) seen = true;
    isCalling = false;
  }

  hold();
  const timers = [setInterval(hold, HOLD_MS / 2), setInterval(call, POLL_MS)];
  return {
    seen: () => seen,
    stop() {
      for (const timer of timers) clearInterval(timer);
      for (const socket of held) release(socket);
    },
  };
}
