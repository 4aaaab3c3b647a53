export const VERSION_HEADER = 'A2A-Version';
export const CURRENT_VERSION = '1.0';

/** What a request that names no version means (§3.6.2). */
export const ASSUMED_VERSION = '0.3';

/** Drops the patch number, which plays no part in negotiation. Other text is left as it is. */
export function majorMinor(version: string): string {
  const trimmed = version.trim();
  return /^(\d+\.\d+)\.\d+$/.exec(trimmed)?.[1] ?? trimmed;
}
