import type { Part } from '../../../protocol/types.ts';
import { fromBase64 } from '../../../support/bytes.ts';

/** Formats that can hold no script. SVG is not one. */
export const SAFE_IMAGE_TYPE = /^image\/(png|jpeg|gif|webp|avif)$/;

export function byteLengthOf(base64: string): number {
  return Math.floor(((base64.length - (base64.slice(-2).split('=').length - 1)) * 3) / 4);
}

/** Returns nothing for bytes that are not UTF-8. */
export function decodeUtf8(base64: string): string | undefined {
  const text = new TextDecoder().decode(fromBase64(base64));
  return text.includes('\ufffd') ? undefined : text;
}

/** Saves the content as `application/octet-stream`, so that the browser never renders it. */
export function save(name: string, content: BlobPart): void {
  const href = URL.createObjectURL(new Blob([content], { type: 'application/octet-stream' }));
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}

export function partOf(file: File): Promise<Part> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onerror = () => reject(new Error(`Cannot read ${file.name}`));
    reader.onload = () => {
      const raw = String(reader.result).split(',')[1] ?? '';
      resolve({ raw, filename: file.name, mediaType: file.type || 'application/octet-stream' });
    };
    reader.readAsDataURL(file);
  });
}
