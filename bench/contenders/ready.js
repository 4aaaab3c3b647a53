/** Tells the runner where this contender listens, and answers its questions about CPU and memory. */
export function ready(target) {
  process.on('message', () => {
    const { user, system } = process.cpuUsage();
    process.send({ cpuMicros: user + system, rss: process.memoryUsage.rss() });
  });
  process.on('disconnect', () => process.exit());
  process.send(target);
}

/** A message of the form `chunks 1000` asks for that many chunks. */
export function chunksAskedFor(text) {
  return text.startsWith('chunks ') ? Number(text.slice(7)) : 0;
}

export const CHUNK = 'x'.repeat(20);
