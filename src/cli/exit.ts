import { A2AError, type ErrorReason, messageOf } from '../protocol/errors.ts';
import { printable } from '../support/printable.ts';

export const EXIT = { ok: 0, failed: 1, usage: 2, unreachable: 3, refused: 4, timeout: 5 } as const;

/** The command line, or a file that it names, is wrong. */
export class UsageError extends Error {}

/** Runs `read`, and reports any failure as a `UsageError`. */
export async function asUsage<Result>(read: () => Result | Promise<Result>): Promise<Result> {
  try {
    return await read();
  } catch (cause) {
    throw new UsageError(messageOf(cause), { cause });
  }
}

const OUTCOMES: Partial<Record<ErrorReason, { exit: number; hint?: string }>> = {
  UNREACHABLE: { exit: EXIT.unreachable },
  CONNECTION_LOST: { exit: EXIT.unreachable },
  CARD_NOT_FOUND: { exit: EXIT.unreachable },
  UNAUTHENTICATED: {
    exit: EXIT.refused,
    hint: 'Credentials go in --bearer, --api-key or another flag that --help lists.',
  },
  PERMISSION_DENIED: { exit: EXIT.refused },
  UNTRUSTED_ORIGIN: { exit: EXIT.refused, hint: 'Allow it with --trusted-origin.' },
  TIMEOUT: { exit: EXIT.timeout },
};

/** Says what went wrong, and gives the exit code for it. */
export function reportFailure(error: unknown): number {
  const fallback = error instanceof UsageError ? EXIT.usage : EXIT.failed;
  const { exit = fallback, hint } = (error instanceof A2AError && OUTCOMES[error.reason]) || {};
  const reason = error instanceof A2AError ? ` (${error.reason})` : '';
  process.stderr.write(printable(`error: ${messageOf(error)}${reason}\n${hint ? `${hint}\n` : ''}`));
  return exit;
}
