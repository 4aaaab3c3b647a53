/** The same as in package.json, which a bundled client cannot read. */
export const PACKAGE_VERSION = '0.1.0';

export const USER_AGENT = `tasuki/${PACKAGE_VERSION}`;
