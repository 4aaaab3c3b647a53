import { randomUUID } from 'node:crypto';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { isPostgresUrl } from '../store/open-store.ts';
import { IN_MEMORY } from '../store/sqlite/open.ts';
import { folderStorage } from './folder.ts';
import type { S3Settings } from './s3.ts';
import type { Storage } from './storage.ts';

export interface FileSettings {
  folder?: string;
  s3?: S3Settings;
  maxFileBytes: number;
  maxCallerBytes: number;
  unusedMs: number;
  linkMs: number;
  signUrls: boolean;
  allow: string[];
}

export function defaultFolderOf(store: string): string {
  return isPostgresUrl(store) ? '.tasuki/files' : `${store}.files`;
}

/** It touches neither the disk nor the network. The code for S3 is loaded only if it is used. */
export async function openStorage(
  { folder, s3, maxFileBytes }: FileSettings,
  store: string,
): Promise<Storage> {
  if (s3) return new (await import('./s3.ts')).S3Storage(s3, maxFileBytes);
  if (folder !== undefined || store !== IN_MEMORY) return folderStorage(folder ?? defaultFolderOf(store));
  return folderStorage(join(tmpdir(), `tasuki-files-${randomUUID()}`), { isTemporary: true });
}
