// A typed question, and the rows of attention that answer it. The models read bytes.

/** @typedef {import('./worker.js').Trace} Trace */

/**
 * @typedef {object} Question
 * @property {Uint8Array} bytes
 * @property {Uint8Array | null} expected the number to copy, if the question has one
 * @property {number} writtenAt where that number starts
 */

export const heads = 8;

/**
 * @param {string} typed
 * @returns {Question}
 */
export function parseQuestion(typed) {
  const encode = (/** @type {string} */ text) => new TextEncoder().encode(text);
  const text = typed.replace(/typed$/, 'typed ');
  const [, before, number] = /^(.*wrote )(\d+)\D*typed $/.exec(text) ?? [];
  return {
    bytes: encode(text),
    expected: number ? encode(number) : null,
    writtenAt: encode(before ?? '').length,
  };
}

/** @param {number} byte */
export function glyph(byte) {
  if (byte === 10) return '↵';
  return byte >= 32 && byte < 127 ? String.fromCharCode(byte) : '□';
}

/** @param {number} byte */
export const nameOf = (byte) => byte === 32 ? 'the space' : `“${glyph(byte)}”`;

/**
 * One query's values, for the keys up to its own.
 * @param {Trace} trace
 * @param {Exclude<keyof Trace, 'text'>} part
 * @param {number} head
 * @param {number} query
 */
export function rowOf(trace, part, head, query) {
  const length = trace.text.length - 1, start = (head * length + query) * length;
  return [...trace[part].subarray(start, start + query + 1)];
}

/**
 * The head that gives most weight to the digits that should be copied.
 * @param {Trace} trace
 * @param {Question} question
 */
export function copyingHead(trace, {bytes, expected, writtenAt}) {
  const scores = Array.from({length: heads}, (_, head) => [...expected ?? []].reduce(
      (sum, _, i) => sum + rowOf(trace, 'weights', head, bytes.length - 1 + i)[writtenAt + i], 0));
  return Math.max(scores.indexOf(Math.max(...scores)), 0);
}
