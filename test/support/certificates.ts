import { join } from 'node:path';
import { generate } from 'selfsigned';
import { tempFolder } from './folders.ts';

async function certificate(name, ca, extensions) {
  const made = await generate([{ name: 'commonName', value: name }], {
    keyType: 'ec',
    algorithm: 'sha256',
    ca,
    extensions,
  });
  return { cert: made.cert, key: made.private };
}

/** A new authority, with the files for a server on loopback and a way to make client certificates. */
export async function authority(name) {
  const ca = await certificate(name, undefined, [{ name: 'basicConstraints', cA: true }]);
  const server = await certificate('server', ca, [
    {
      name: 'subjectAltName',
      altNames: [
        { type: 2, value: 'localhost' },
        { type: 7, ip: '127.0.0.1' },
      ],
    },
  ]);
  const folder = tempFolder({ 'ca.pem': ca.cert, 'cert.pem': server.cert, 'key.pem': server.key });
  return {
    ca: ca.cert,
    caFile: join(folder, 'ca.pem'),
    tls: { certFile: join(folder, 'cert.pem'), keyFile: join(folder, 'key.pem') },
    client: (id) => certificate(id, ca, [{ name: 'basicConstraints', cA: false }]),
  };
}
