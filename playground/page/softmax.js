// One row of attention, forward through the softmax and back again.
import {clamp, fill, find, powerOfTen, readable, shape, write} from './draw.js';
import {glyph, nameOf, rowOf} from './question.js';

const parts = /** @type {const} */ (['logits', 'weights', 'weightGradients', 'logitGradients']);
// All the gradients share one logarithmic axis, between these powers of ten.
const smallest = -15, largest = 3;

/**
 * @typedef {object} BarAxis
 * @property {(value: number) => number} height from 0 at the bottom to 1 at the top
 * @property {[number, string][]} ticks
 */

/**
 * @param {typeof parts[number]} part
 * @param {number[]} values
 * @returns {BarAxis}
 */
function axisFor(part, values) {
  if (part === 'weights') return {height: (value) => value, ticks: [[0, '0'], [1, '1']]};
  if (part === 'logits') {
    const low = Math.min(0, ...values), high = Math.max(0, ...values);
    return {height: (value) => (value - low) / (high - low), ticks: [[low, readable(low)], [high, readable(high)]]};
  }
  return {
    height: (value) => (Math.log10(Math.abs(value)) - smallest) / (largest - smallest),
    ticks: [smallest, 0].map((exponent) => [10 ** exponent, exponent ? powerOfTen(exponent) : '1']),
  };
}

/**
 * @param {SVGSVGElement} picture
 * @param {number[]} values
 * @param {BarAxis} axis
 * @param {Uint8Array} text
 */
function drawBars(picture, values, axis, text) {
  const {clientWidth: width, clientHeight: height} = picture, left = 56, top = 6, bottom = height - 20;
  const cell = Math.max(width - left, 0) / Math.max(values.length, 16);
  const y = (/** @type {number} */ value) => bottom - (bottom - top) * clamp(axis.height(value) || 0, 0, 1);
  const shapes = axis.ticks.flatMap(([value, label]) => [
    shape('path', {class: 'grid', d: `M${left} ${y(value)}H${width}`}),
    shape('text', {class: 'tick end', x: left - 6, y: y(value) + 4}, label),
  ]);
  values.forEach((value, key) => shapes.push(
      shape('rect', {class: 'bar', x: left + (key + 0.12) * cell, width: 0.76 * cell, rx: 1.5,
                     y: Math.min(y(value), y(0)), height: Math.abs(y(value) - y(0))},
            shape('title', {}, readable(value))),
      shape('text', {class: 'letter', x: left + (key + 0.5) * cell, y: height - 5,
                     'font-size': Math.min(12, 1.3 * cell)}, glyph(text[key]))));
  if (values.every((value) => y(value) === bottom)) {
    shapes.push(shape('text', {class: 'tick', x: (left + width) / 2, y: bottom - 14},
                      values.some(Boolean) ? 'too small to draw' : 'exactly zero, for every key'));
  }
  fill(picture, [0, 0, width, height], shapes);
}

/** @param {number} share */
function inWords(share) {
  if (!(share > 0)) return 'None of the gradient gets through';
  return `${share >= 1e-5 ? `${readable(100 * share)}%` : `Only ${readable(share)}`} of the gradient gets through`;
}

/**
 * @param {HTMLElement} card
 * @param {import('./worker.js').Trace} trace
 * @param {number} head
 * @param {number} query
 */
export function drawSoftmax(card, trace, head, query) {
  const rows = parts.map((part) => rowOf(trace, part, head, query));
  parts.forEach((part, i) => drawBars(find(`[data-part=${part}]`, SVGSVGElement, card), rows[i],
                                      axisFor(part, rows[i]), trace.text));

  const [logits, weights, arriving, leaving] = rows;
  const [first, second] = [...logits].sort((a, b) => b - a), winner = logits.indexOf(first);
  const lead = second === undefined ? 'is the only one' : `leads the next by ${readable(first - second)}`;
  write('.verdict', inWords(Math.hypot(...leaving) / Math.hypot(...arriving)), card);
  write('.reason', `In head ${head}, the logit of ${nameOf(trace.text[winner])} ${lead}, ` +
                   `so that key gets ${readable(100 * weights[winner])}% of the weight.`, card);

  const table = find('tbody', HTMLTableSectionElement, card);
  table.replaceChildren();
  logits.forEach((_, key) => {
    const line = table.insertRow();
    for (const text of [glyph(trace.text[key]), ...rows.map((row) => readable(row[key]))])
      line.insertCell().textContent = text;
  });
}
