import mime from 'mime/lite';
import type { Part } from '../../../protocol/types.ts';

/** Formats that can hold no script. SVG is not one. */
export const SAFE_IMAGE_TYPE = /^image\/(png|jpeg|gif|webp|avif)$/;

export function byteLengthOf(base64: string): number {
  return Math.floor(((base64.length - (base64.slice(-2).split('=').length - 1)) * 3) / 4);
}

/** Saves the content as `application/octet-stream`, so that the browser never renders it. */
export function save(name: string, content: BlobPart[]): void {
  const href = URL.createObjectURL(new Blob(content, { type: 'application/octet-stream' }));
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}

export function mediaTypeOfFile({ type, name }: File): string {
  return type || mime.getType(name) || 'application/octet-stream';
}

export function inlinePartOf(file: File): Promise<Part> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onerror = () => reject(new Error(`Cannot read ${file.name}`));
    reader.onload = () => {
      const raw = String(reader.result).split(',')[1] ?? '';
      resolve({ raw, filename: file.name, mediaType: mediaTypeOfFile(file) });
    };
    reader.readAsDataURL(file);
  });
}
