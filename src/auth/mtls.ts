import { A2AError } from '../protocol/errors.ts';
import type { Verifier } from './verifier.ts';

/** TLS has checked the certificate. Its caller is its common name, or else its first alternative name. */
export function mtlsVerifier(scopes: Record<string, string[]> = {}): Verifier {
  return {
    name: 'mtls',
    scheme: { mtlsSecurityScheme: { description: 'A client certificate' } },
    verify({ certificate, certificateError }) {
      if (certificateError)
        throw new A2AError('UNAUTHENTICATED', `The client certificate was refused: ${certificateError}`);
      if (!certificate) return undefined;
      const { subject, issuer, subjectaltname, fingerprint256 } = certificate;
      const id = String(subject?.CN ?? subjectaltname?.split(', ')[0]?.replace(/^[^:]+:/, '') ?? '');
      if (!id) return undefined;
      return {
        id,
        scheme: 'mtls',
        issuer: Object.entries(issuer)
          .map(([name, value]) => `${name}=${value}`)
          .join(','),
        scopes: (Object.hasOwn(scopes, id) && scopes[id]) || [],
        claims: { subject: { ...subject }, subjectaltname, fingerprint256 },
      };
    },
  };
}
