import { folderWith } from './postgres.js';
import { startS3 } from './s3.js';

/** One server for the whole run. */
export async function setup({ provide }) {
  if (!folderWith('minio')) {
    if (process.env.REQUIRE_S3) throw new Error('minio is not installed');
    return void console.warn('minio is not installed, so the tests that need it are left out.');
  }
  const { endpoint, remove } = await startS3();
  provide('s3', endpoint);
  return remove;
}
