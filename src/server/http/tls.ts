import { createSecureContext, type TlsOptions } from 'node:tls';
import { messageOf } from '../../protocol/errors.ts';
import { readTextFile } from '../options/files.ts';
import type { Listening, Settings } from '../options/options.ts';

export function tlsOptions({ tls }: Listening, { auth }: Settings): TlsOptions | undefined {
  const mtls = auth === 'none' ? undefined : auth?.mtls;
  if (mtls && !tls)
    throw new TypeError('auth.mtls needs tls, since the certificate is shown in the handshake');
  if (!tls) return undefined;
  const identity = {
    cert: readTextFile(tls.certFile, 'tls.certFile'),
    key: readTextFile(tls.keyFile, 'tls.keyFile'),
    ca: mtls && readTextFile(mtls.caFile, 'auth.mtls.caFile'),
  };
  if (identity.ca?.includes('BEGIN CERTIFICATE') === false)
    throw new Error('auth.mtls.caFile holds no PEM certificate');
  try {
    createSecureContext(identity);
  } catch (cause) {
    throw new Error(
      `tls.certFile and tls.keyFile are not a PEM certificate and its key: ${messageOf(cause)}`,
    );
  }
  // A client with no valid certificate may still read the card, or send other credentials.
  return { ...identity, requestCert: Boolean(mtls), rejectUnauthorized: false };
}
