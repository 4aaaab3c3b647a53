import { createRequire } from 'node:module';
import pino from 'pino';
import { timestampNow } from '../../support/clock.ts';
import type { Log } from '../../support/log.ts';
import { printable } from '../../support/printable.ts';

const MAX_CAUSES = 4;

/** Only these fields: the errors of HTTP libraries carry whole requests, credentials included. */
function describeError(error: unknown, depth = 0): unknown {
  if (!(error instanceof Error))
    return { message: typeof error === 'object' ? 'a value that is not an Error' : String(error) };
  const cause =
    error.cause === undefined || depth >= MAX_CAUSES ? undefined : describeError(error.cause, depth + 1);
  return { type: error.name, message: error.message, stack: error.stack, cause };
}

function terminal(): pino.DestinationStream {
  const { prettyFactory } = createRequire(import.meta.url)('pino-pretty') as typeof import('pino-pretty');
  const format = prettyFactory({ colorize: false, singleLine: true, translateTime: 'SYS:HH:MM:ss' });
  return { write: (line) => void process.stderr.write(printable(format(line))) };
}

/** Past its buffer, it drops lines, so that a reader who is stuck cannot exhaust our memory. */
function buffered(): pino.DestinationStream {
  const stream = pino.destination({
    dest: 2,
    sync: false,
    minLength: 8192,
    periodicFlush: 50,
    maxLength: 16 * 1024 * 1024,
  });
  // A full disk must not end the server, nor hold up its exit, where the stream would try to flush for ever.
  let failing = false;
  stream.on('error', () => (failing = true)).on('write', (bytes) => (failing &&= bytes === 0));
  process.prependListener('exit', () => failing && stream.destroy());
  return stream;
}

let standardError: pino.DestinationStream | undefined;

/** JSON lines on standard error, or readable text if that is a terminal. */
export function createLogger(level: string, destination?: pino.DestinationStream): Log {
  standardError ??= process.stderr.isTTY ? terminal() : buffered();
  return pino(
    {
      level,
      base: null,
      timestamp: () => `,"time":"${timestampNow()}"`,
      formatters: { level: (label) => ({ level: label }) },
      serializers: { err: (error) => describeError(error) },
    },
    destination ?? standardError,
  );
}
