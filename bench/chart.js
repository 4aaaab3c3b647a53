import { CONTENDERS } from './contenders.js';
import { describeMachine, formatNumber } from './report.js';
import { summarize } from './statistics.js';

const [WIDTH, MARGIN, BARS_LEFT, BARS_WIDTH, ROW] = [760, 20, 200, 470, 24];

// It has a background of its own, since a page's theme need not be the system's, which is all that an image can see.
const STYLE = `
svg { --paper: #fff; --ink: #1f2328; --quiet: #59636e; --ours: #c9372c; --others: #9ba5b0 }
@media (prefers-color-scheme: dark) {
  svg { --paper: #0d1117; --ink: #f0f6fc; --quiet: #9ba5b0; --ours: #f0655a; --others: #59636e }
}
text { font: 13px system-ui, sans-serif; fill: var(--ink) }
line { stroke: var(--ink) }
.paper { fill: var(--paper) } .ours { fill: var(--ours) } .others { fill: var(--others) }
.quiet { fill: var(--quiet); font-size: 12px } .strong { font-weight: 600 }
`;

const NOTES = [
  'Tasuki authenticates, logs and has each task on disk before it answers. The others check no credentials.',
  'A bar is the median of the rounds, and its line runs from the lowest to the highest.',
];

const escaped = (text) => text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);

const text = (x, y, content, style = '') =>
  `<text x="${x}" y="${y}" class="${style}">${escaped(content)}</text>`;

/** The gateway is left out, since it shares the cores with its upstream. */
function barsOf({ results }) {
  return Object.entries(results.send)
    .filter(([name]) => name !== 'gateway')
    .map(([name, rounds]) => ({ ...CONTENDERS[name], ...summarize(rounds, 'perSecond') }))
    .sort((one, other) => other.value - one.value);
}

function drawBar({ label, isOurs, value, low, high }, y, most) {
  const length = (rate) => Math.round((rate / most) * BARS_WIDTH);
  const weight = isOurs ? 'strong' : '';
  return [
    text(MARGIN, y, label, weight),
    `<rect x="${BARS_LEFT}" y="${y - 13}" width="${length(value)}" height="17" class="${isOurs ? 'ours' : 'others'}"/>`,
    `<line x1="${BARS_LEFT + length(low)}" x2="${BARS_LEFT + length(high)}" y1="${y - 4.5}" y2="${y - 4.5}"/>`,
    text(BARS_LEFT + length(high) + 8, y, formatNumber(value), weight),
  ].join('');
}

/** Sends a second as an SVG, with a panel for each run, all on one scale. */
export function drawChart(runs) {
  const title = 'Blocking sends a second, 32 connections';
  const most = Math.max(...runs.flatMap(barsOf).map(({ high }) => high));
  let y = 0;
  const down = (distance) => {
    y += distance;
    return y;
  };
  const shapes = [
    text(MARGIN, down(30), title, 'strong'),
    ...runs.flatMap((run) => [
      text(MARGIN, down(30), describeMachine(run), 'quiet'),
      ...barsOf(run).map((bar) => drawBar(bar, down(ROW), most)),
    ]),
    ...NOTES.map((note, index) => text(MARGIN, down(index === 0 ? 32 : 18), note, 'quiet')),
  ];
  const height = down(MARGIN);
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img">`,
    `<title>${title}</title>`,
    `<style>${STYLE}</style>`,
    `<rect width="${WIDTH}" height="${height}" rx="8" class="paper"/>`,
    ...shapes,
    '</svg>\n',
  ].join('\n');
}
