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

/** A line of the log for a person. An error follows it, indented, with the lines of its stack. */
function writeReadable(line: string): void {
  const { time, level, msg = '', err, ...fields } = JSON.parse(line);
  const heading = `[${new Date(time).toTimeString().slice(0, 8)}] ${level.toUpperCase()}: ${msg}`;
  const details = Object.keys(fields).length > 0 ? ` ${JSON.stringify(fields)}` : '';
  const error = err
    ? `\nerr: ${JSON.stringify(err, null, 2).replace(/\\./g, (pair) => (pair === '\\n' ? '\n' : pair))}`
    : '';
  process.stderr.write(printable(`${heading}${details}${error.replaceAll('\n', '\n    ')}\n`));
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
  standardError ??= process.stderr.isTTY ? { write: writeReadable } : buffered();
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
