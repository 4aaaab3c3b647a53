import { execSync } from 'node:child_process';

/** Tests that start a process run the built package. */
export function setup() {
  execSync('npm run --silent build', { stdio: 'inherit' });
}
