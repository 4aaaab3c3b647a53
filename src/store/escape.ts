const PLAIN = /^[ !#-[\]-~]*$/;

/** Text as JSON escapes it. PostgreSQL holds no NUL, and one SQLite driver cuts a string at its first. */
export function escaped(text: string): string {
  return PLAIN.test(text) ? text : JSON.stringify(text).slice(1, -1);
}

export function unescaped(text: string): string {
  return text.includes('\\') ? JSON.parse(`"${text}"`) : text;
}
