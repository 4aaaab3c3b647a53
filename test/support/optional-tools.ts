import { PEERS } from '../interop/peers.ts';
import { folderWith } from './postgres.js';

/** Two tests of the command line use Python, for a terminal and for a closed pipe. */
export const HAS_PYTHON = Boolean(folderWith('python3'));

export const NGINX_FOLDER = folderWith('nginx');

/** Says once for the whole run what is missing. */
export function setup() {
  if (!NGINX_FOLDER && process.env.REQUIRE_NGINX) throw new Error('nginx is not installed');
  if (!NGINX_FOLDER) console.warn('nginx is not installed, so the test that needs it is left out.');
  const peers = PEERS.filter(({ isInstalled }) => !isInstalled).map(({ name }) => `The peer ${name}`);
  for (const name of [...(HAS_PYTHON ? [] : ['python3']), ...peers]) {
    if (process.env.INTEROP_REQUIRE_PEERS) throw new Error(`${name} is not installed`);
    console.warn(`${name} is not installed, so the tests that need it are left out.`);
  }
  if (peers.length > 0) console.warn('test/interop/install-peers.sh installs the peers.');
}
