/** Kept apart from `versions.ts`, so that code which only names a version does not load the codecs. */

export const VERSION_HEADER = 'A2A-Version';

/** The version that Tasuki's own code speaks. To tell versions apart, ask their descriptions. */
export const CURRENT_VERSION = '1.0';

/** What a request that names no version means (§3.6.2). */
export const IMPLIED_VERSION = '0.3';

/** Best first. Each has a description in `versions.ts`. */
export const VERSIONS = ['1.1', CURRENT_VERSION, IMPLIED_VERSION] as const;
export type Version = (typeof VERSIONS)[number];

/** What servers and clients speak unless they are told otherwise. The other versions are previews. */
export const STABLE_VERSIONS = [CURRENT_VERSION, IMPLIED_VERSION] as const;

/** Drops the patch number, which plays no part in negotiation. Other text is left as it is. */
export function majorMinor(version: string): string {
  const trimmed = version.trim();
  return /^(\d+\.\d+)\.\d+$/.exec(trimmed)?.[1] ?? trimmed;
}
