import { type CheckResult, countVerdicts, type Report, summaryOf } from '../report.ts';
import { escaped } from './markup.ts';

const STYLE = `
:root { color-scheme: light dark; --line: #8884; --pass: #17753a; --fail: #c0262d; --warn: #8a5a00; --skip: #666 }
@media (prefers-color-scheme: dark) { :root { --pass: #56d07f; --fail: #ff8585; --warn: #e8b84a; --skip: #aaa } }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { margin: 0 }
fieldset { border: 0; padding: 0; margin: 1rem 0; display: flex; flex-wrap: wrap; gap: 0 1.5rem }
main > details { border-top: 1px solid var(--line) }
main > details > summary { display: grid; grid-template-columns: 3rem 1fr auto; gap: 0 1rem; padding: .45rem 0 }
main > details > div { margin: 0 0 1rem 4rem }
summary { cursor: pointer }
summary code { color: var(--skip) }
b { text-transform: uppercase; font-size: .85em; line-height: 1.75; white-space: nowrap }
p { margin: .3rem 0; white-space: pre-line }
pre { background: #8882; padding: .6rem; border-radius: 4px; white-space: pre-wrap; font-size: 13px }
@media (width < 44rem) {
  body { margin-top: 1rem }
  h1 { font-size: 1.5rem }
  main > details > summary { grid-template-columns: 3rem 1fr; gap: 0 .5rem }
  main > details > summary > code { grid-column: 2 }
  main > details > div { margin-left: 0 }
}
${['pass', 'fail', 'warn', 'skip']
  .map(
    (name) =>
      `.${name} b { color: var(--${name}) } body:has(#show-${name}:not(:checked)) details.${name} { display: none }`,
  )
  .join('\n')}`;

function row({ id, title, verdict, section, detail, fix, evidence }: CheckResult): string {
  const isFault = verdict === 'fail' || verdict === 'warn';
  const exchanges = evidence.map(
    ({ request, response }) => `<pre>${escaped(request)}</pre><pre>${escaped(response)}</pre>`,
  );
  return `<details class="${verdict}" id="${id}"${isFault ? ' open' : ''}>
<summary><b>${verdict}</b><span>${escaped(title)}</span><code>${id} §${section}</code></summary>
<div><p>${escaped(detail)}</p>${isFault ? `<p><strong>Fix:</strong> ${escaped(fix)}</p>` : ''}
${exchanges.length > 0 ? `<details><summary>Evidence</summary>${exchanges.join('')}</details>` : ''}</div>
</details>`;
}

/** One page with no script, which loads nothing. */
export function asHtml(report: Report): string {
  const name = escaped(report.agent ?? report.url);
  const { checkedAt } = report;
  const date = checkedAt ? `, on <time>${escaped(checkedAt.replace(/T(.{5}).*/, ' at $1 UTC'))}</time>` : '';
  const filters = Object.entries(countVerdicts(report)).map(
    ([verdict, count]) =>
      `<label class="${verdict}"><input type="checkbox" id="show-${verdict}" checked> <b>${verdict}</b> ${count}</label>`,
  );
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${name}: ${summaryOf(report)}</title>
<style>${STYLE}</style>
<h1>${name}</h1>
<p>A2A checks of <code>${escaped(report.url)}</code>${date}</p>
<fieldset aria-label="Verdicts to show">${filters.join('')}</fieldset>
<main>
${report.checks.map(row).join('\n')}
</main>
</html>
`;
}
