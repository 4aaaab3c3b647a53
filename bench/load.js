import { Connection } from './connection.js';
import { quantile } from './statistics.js';

function cpuOf(server) {
  const { user, system } = process.cpuUsage();
  return { server: server.cpuMicros(), backend: server.backendCpuMicros?.(), load: user + system };
}

/** Each connection makes one call after another for `seconds`, and at least one. A wrong answer ends the run. */
export async function load(server, newCall, { connections, seconds }) {
  const pool = Array.from({ length: connections }, () => new Connection(server));
  const latencies = [];
  const before = cpuOf(server);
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
  try {
    await Promise.all(pool.map(callInTurn));
    const elapsed = (performance.now() - start) / 1000;
    const after = cpuOf(server);
    const checked = latencies.length;
    const cpuEach = (part) => (after[part] - before[part]) / checked;
    const bytesEach = (direction) => pool.reduce((sum, one) => sum + one.bytes(direction), 0) / checked;
    return {
      checked,
      perSecond: checked / elapsed,
      p50: quantile(latencies, 0.5),
      p99: quantile(latencies, 0.99),
      cpuMicros: cpuEach('server'),
      backendCpuMicros: server.backendCpuMicros && cpuEach('backend'),
      loadCpuMicros: cpuEach('load'),
      requestBytes: bytesEach('bytesWritten'),
      responseBytes: bytesEach('bytesRead'),
      residentBytes: server.residentBytes(),
    };
  } finally {
    await Promise.all(pool.map((connection) => connection.close()));
  }
}
