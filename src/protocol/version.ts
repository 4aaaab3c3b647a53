import { A2AError } from './errors.ts';

export const VERSION_HEADER = 'A2A-Version';
export const CURRENT_VERSION = '1.0';

/** Also what a request that names no version means (§3.6.2). */
export const OLD_VERSION = '0.3';

/** Best first. */
export const VERSIONS = [CURRENT_VERSION, OLD_VERSION] as const;
export type Version = (typeof VERSIONS)[number];

/** For a method or path of one version in a request that speaks the other. */
export function wrongVersion(what: string, belongsTo: Version): A2AError {
  return belongsTo === CURRENT_VERSION
    ? new A2AError(
        'VERSION_NOT_SUPPORTED',
        `${what} belongs to A2A 1.0, and a request without that version means 0.3. Send "${VERSION_HEADER}: 1.0"`,
      )
    : new A2AError(
        'METHOD_NOT_FOUND',
        `${what} belongs to A2A 0.3, but the request has "${VERSION_HEADER}: 1.0"`,
      );
}

/** Drops the patch number, which plays no part in negotiation. Other text is left as it is. */
export function majorMinor(version: string): string {
  const trimmed = version.trim();
  return /^(\d+\.\d+)\.\d+$/.exec(trimmed)?.[1] ?? trimmed;
}

export function extensionsHeader(version: string): string {
  return version === OLD_VERSION ? 'x-a2a-extensions' : 'a2a-extensions';
}
