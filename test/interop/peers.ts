import { existsSync } from 'node:fs';
import { join } from 'node:path';

const source = (...path) => join(import.meta.dirname, 'peers', ...path);
const installed = (...path) => join(import.meta.dirname, '.installed', ...path);

const node = (folder) => ({
  isInstalled: true,
  command: (role) => [process.execPath, source(folder, `${role}.js`)],
});

const python = (folder) => ({
  isInstalled: existsSync(installed(folder, 'requirements.txt')),
  command: (role) => [installed(folder, 'bin/python'), '-B', source(folder, `${role}.py`)],
  env: { PYTHONPATH: source() },
});

const go = {
  isInstalled: existsSync(installed('go/peer')),
  command: (role) => [installed('go/peer'), role],
};

/** `base64Twice` names the bindings on which the peer's 0.3 holds a file as base64 text inside protobuf bytes. */
export const PEERS = [
  { name: 'JS 1.3', ...node('js-1'), versions: ['1.0'] },
  { name: 'JS 0.3', ...node('js-0.3'), versions: ['0.3'], lacks: ['signature'] },
  {
    name: 'Python 1.4',
    ...python('python-1'),
    versions: ['1.0'],
    alsoServes: ['0.3'],
    base64Twice: ['HTTP+JSON', 'GRPC'],
  },
  { name: 'Python 0.3', ...python('python-0.3'), versions: ['0.3'], base64Twice: ['HTTP+JSON', 'GRPC'] },
  { name: 'Go 2.7', ...go, versions: ['1.0'], alsoServes: ['0.3'], base64Twice: ['HTTP+JSON', 'GRPC'] },
];
