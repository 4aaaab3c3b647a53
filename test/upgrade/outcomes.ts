/** A reply that is given through `server.grant`. */
export const GRANT = 'a grant';

const OSLO = ['city?', 'Oslo'];
const [LISBON, ROME] = ['Lisbon', 'Rome'].map((city) => ['city?', city]);
const [SEAT, MEAL, CLASS, BAGS] = [
  ['seat?', '12A'],
  ['meal?', 'fish'],
  ['class?', 'economy'],
  ['bags?', 'two'],
];
const OUTPUT = ['note: noted', 'text: streamed'];

const booked = { talk: [OSLO], effects: ['book'], result: 'hold|Oslo|book' };
const paid = { effects: ['pay'], result: 'true|approved|alice|pay' };
const quoted = (quote) => ({ effects: ['book'], result: `hold|${quote}|book` });
const afterOutput = (first) => ({ talk: [OSLO], artifacts: OUTPUT, result: `${first}|streamed|hold|Oslo` });

/**
 * What each stored task does after the upgrade. `talk` has its questions and their replies, and `artifacts` all that it
 * has in the end. An effect that is "again" has a key that the release had used. `warns` is set if the release
 * recorded too little for a replay to tell that the code still fits.
 */
export const OUTCOMES = {
  question: booked,
  webhook: booked,
  'answered question': { ...booked, talk: [] },
  queued: { ...booked, effects: ['hold', 'book'] },
  'later question': { talk: [LISBON, ROME], effects: ['book', 'book'], result: 'Oslo|Lisbon|Rome' },
  'first of two questions': {
    talk: [SEAT, MEAL],
    effects: ['after seat', 'after meal'],
    result: '12A after seat|fish after meal',
  },
  'second of two questions': {
    talk: [MEAL],
    effects: ['after meal'],
    result: '12A after seat|fish after meal',
  },
  'questions with one name': { talk: [MEAL], result: '12A|fish' },
  'question in a race': { talk: [OSLO], result: 'Oslo' },
  'question in a race that is overdue': { talk: [OSLO], result: 'Oslo' },
  'second city': {
    talk: [LISBON, ROME],
    effects: ['book', 'book'],
    artifacts: ['reply: Booked Oslo', 'reply: Booked Lisbon', 'reply: Booked Rome'],
    result: 'Booked Oslo|Booked Lisbon|Booked Rome|3',
  },
  // The release booked Oslo for Lisbon, and what the code has seen stays.
  'third city': {
    talk: [ROME],
    effects: ['book'],
    artifacts: ['reply: Booked Oslo', 'reply: Booked Oslo', 'reply: Booked Rome'],
    result: 'Booked Oslo|Booked Oslo|Booked Rome|3',
  },

  'in band': { ...paid, talk: [['Approve', '1234']], result: 'false|1234|alice|pay' },
  'out of band': { ...paid, talk: [['Approve', GRANT]] },
  granted: paid,
  'granted before': { talk: [OSLO], result: `${paid.result}|Oslo` },
  // Its grant comes while the step runs.
  'second authorization': { effects: ['check again', 'pay'], result: 'soon|early|pay' },

  sleep: { effects: ['book'], result: 'book' },

  'working delegate': quoted('100'),
  'asking delegate': { ...quoted('economy two'), talk: [CLASS, BAGS] },
  'delegate that asks again': { ...quoted('economy two'), talk: [BAGS] },
  'authorizing delegate': { ...quoted('1234'), talk: [['Approve', '1234']] },
  'finished delegate': afterOutput('economy two'),
  'failed delegate': afterOutput('failed'),
  'refused delegate': afterOutput('refused'),
  'lost delegate': afterOutput('lost'),
  'delegate beside a question': { talk: [OSLO], result: '100|Oslo' },

  'cut step': { effects: ['charge again', 'book'], result: 'hold|charge|book' },
  'cut step after an answer': { effects: ['charge again'], result: 'Oslo|charge' },
  'cut inner step': { effects: ['charge again'], result: 'hold|charge' },
  'cut step beside its namesake': { effects: ['charge again'], result: 'charge|other' },
  'cut stream': { artifacts: ['text: one hold two'], result: 'one hold two' },
  'stream cut before its first chunk': {
    effects: ['charge again'],
    artifacts: ['text: hold charge'],
    result: 'hold charge',
    warns: true,
  },
  'caught failure': { talk: [OSLO], result: 'RangeError|Declined|402|Oslo' },

  artifacts: {
    talk: [LISBON, ROME],
    artifacts: [1, 2, 3].flatMap((n) => [`note: note ${n}`, `draft: draft ${n}`, `text: Grüße 🌱\0${n}`]),
    result: ['Oslo', 'Lisbon', 'Rome'].map((city, index) => `Grüße 🌱\0${index + 1}|${city}`).join('|'),
  },
  'stream and artifact with one name': {
    talk: [OSLO],
    artifacts: ['text: first', 'text: whole', 'text: second'],
    result: 'first|second|Oslo',
  },
  'artifact named as the stream before a cut': {
    effects: ['charge again'],
    artifacts: ['text: streamed', 'text: whole'],
    result: 'streamed',
  },
  'streams with one name': {
    talk: [OSLO],
    artifacts: ['text: quick', 'text: slow'],
    result: 'slow|quick|Oslo',
  },
  'empty stream': { ...afterOutput(''), warns: true },
  'failed stream': { ...afterOutput('broken'), artifacts: ['draft: half', ...OUTPUT], warns: true },
  'calls inside a stream': {
    talk: [OSLO],
    artifacts: ['inner: inner ', 'outer: inner 100'],
    result: 'inner 100|Oslo',
    warns: true,
  },
};
