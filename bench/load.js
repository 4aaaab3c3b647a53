import { Connection } from './connection.js';
import { quantile } from './statistics.js';

function totalsOf(server, pool) {
  const { user, system } = process.cpuUsage();
  const bytes = (direction) => pool.reduce((sum, connection) => sum + connection.bytes(direction), 0);
  return {
    cpuMicros: server.cpuMicros(),
    ...(server.backendCpuMicros && { backendCpuMicros: server.backendCpuMicros() }),
    loadCpuMicros: user + system,
    requestBytes: bytes('bytesWritten'),
    responseBytes: bytes('bytesRead'),
  };
}

export async function withPool(server, connections, use) {
  const { replicas = [server] } = server;
  const pool = Array.from(
    { length: connections },
    (_, index) => new Connection(replicas[index % replicas.length]),
  );
  try {
    return await use(pool);
  } finally {
    await Promise.all(pool.map((connection) => connection.close()));
  }
}

/** Each connection makes one call after another for `seconds`, and at least one. A wrong answer ends the run. */
export async function loadThrough(pool, server, newCall, seconds) {
  const latencies = [];
  const before = totalsOf(server, pool);
  const start = performance.now();
  const callInTurn = async (connection) => {
    do {
      const call = newCall();
      const sentAt = performance.now();
      const answer = await connection.post(call);
      latencies.push(performance.now() - sentAt);
      call.verify(answer);
    } while (performance.now() - start < seconds * 1000);
  };
  await Promise.all(pool.map(callInTurn));
  const elapsed = (performance.now() - start) / 1000;
  const after = Object.entries(totalsOf(server, pool));
  const checked = latencies.length;
  return {
    checked,
    perSecond: checked / elapsed,
    p50: quantile(latencies, 0.5),
    p99: quantile(latencies, 0.99),
    ...Object.fromEntries(after.map(([figure, total]) => [figure, (total - before[figure]) / checked])),
    residentBytes: server.residentBytes(),
  };
}

/** The same on new connections. In the unmeasured `leadIn` seconds, a server reopens what it closed while idle. */
export function load(server, newCall, { connections, seconds, leadIn }) {
  return withPool(server, connections, async (pool) => {
    if (leadIn) await loadThrough(pool, server, newCall, leadIn);
    return loadThrough(pool, server, newCall, seconds);
  });
}
