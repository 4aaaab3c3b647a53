import type { ConnectOptions } from '../client/options.ts';

export const REDACTED = '[redacted]';

/** The name of a query parameter that is likely to hold a credential. */
export const SECRET_PARAMETER = /(key|token|secret|password|signature)$|^(sig|code)$/i;

/** Shorter text would match all over a report. A credential's own header is masked whatever its length. */
const MIN_LENGTH = 4;

/** A quotation that was shortened may end part of the way into a secret. */
function redactCutSecret(text: string, secret: string): string {
  const head = secret.slice(0, MIN_LENGTH).replace(/\W/g, '\\$&');
  return text.replace(new RegExp(`${head}[^…]{0,100}(?=…)`, 'g'), (cut) =>
    secret.startsWith(cut) ? REDACTED : cut,
  );
}

/** Every credential that was used, so that even an agent's echo of one stays out of the report. */
export class Secrets {
  readonly #spellings = new Set<string>();

  add(...secrets: unknown[]): void {
    for (const given of secrets) {
      const secret = typeof given === 'string' ? given.trim().replace(/^(bearer|basic) +/i, '') : '';
      if (secret.length < MIN_LENGTH) continue;
      const json = JSON.stringify(secret).slice(1, -1);
      const inQuery = new URLSearchParams({ '': secret }).toString().slice(1);
      for (const spelling of [secret, json, json.replaceAll('/', '\\/'), inQuery])
        this.#spellings.add(spelling);
    }
  }

  addFrom({ bearer, apiKey, basic, oauth, headers = {} }: ConnectOptions): void {
    this.add(bearer, apiKey, basic?.password, oauth?.clientSecret, ...Object.values(headers));
  }

  addFromQuery({ searchParams }: URL): void {
    for (const [name, value] of searchParams) if (SECRET_PARAMETER.test(name)) this.add(value);
  }

  redact(text: string): string {
    return [...this.#spellings]
      .sort((a, b) => b.length - a.length)
      .reduce((rest, secret) => redactCutSecret(rest.replaceAll(secret, REDACTED), secret), text)
      .replace(/(:\/\/)[^\s"/@]{1,512}@/g, `$1${REDACTED}@`);
  }
}
