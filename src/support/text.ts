export function shorten(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length)}…` : text;
}

/** Untrusted text, shortened and escaped, for use inside an error message. */
export function quote(text: string): string {
  return JSON.stringify(shorten(text, 100));
}
