// Two pictures of attention: arcs over the text, and the whole matrix of weights.
import {fill, shape} from './draw.js';
import {glyph, rowOf} from './question.js';

/** @typedef {import('./worker.js').Trace} Trace */

/**
 * The question and the model's answer, with an arc from each character of the answer to those that
 * the head read in order to write it.
 * @param {SVGSVGElement} picture
 * @param {Trace} trace
 * @param {import('./question.js').Question} question
 * @param {number} head
 */
export function drawArcs(picture, trace, {bytes, expected, writtenAt}, head) {
  const {text} = trace, width = 544, baseline = 96;
  const cell = width / Math.max(text.length + 1, 33), size = cell * 1.3, top = baseline - size;
  const x = (/** @type {number} */ place) => width / 2 + (place - (text.length - 1) / 2) * cell;
  const box = (/** @type {number} */ place, /** @type {number} */ count, /** @type {string} */ style) =>
      shape('rect', {class: style, x: x(place) - cell / 2 - 2, y: top, width: count * cell + 4,
                     height: size * 1.3, rx: 4});
  const shapes = [box(bytes.length, text.length - bytes.length, 'answer-box')];
  if (expected) shapes.push(box(writtenAt, expected.length, 'source-box'));

  text.forEach((byte, place) => {
    const i = place - bytes.length;
    shapes.push(shape('text', {class: i < 0 ? 'letter' : 'letter written', x: x(place), y: baseline,
                               'font-size': size}, glyph(byte)));
    if (i < 0) return;
    if (expected) {
      shapes.push(shape('text', {class: 'mark', x: x(place), y: baseline + size * 1.05, 'font-size': cell * 0.85},
                        byte === expected[i] ? '✓' : '✗'));
    }
    rowOf(trace, 'weights', head, place - 1).forEach((weight, key) => {
      if (!(weight > 0.02)) return;
      const reach = x(place) - x(key), rise = 16 + 90 * Math.sqrt(reach / width);
      shapes.push(shape('path', {
        class: 'arc', 'stroke-width': 0.6 + 1.9 * weight, opacity: 0.15 + 0.75 * weight,
        d: `M${x(place)} ${top - 3}c0 ${-rise} ${-reach} ${-rise} ${-reach} 0`,
      }), shape('circle', {class: 'arc-end', cx: x(key), cy: top - 3, r: 1 + 2.4 * weight}));
    });
  });
  fill(picture, [0, 0, width, 126], shapes);
  picture.setAttribute('aria-label', `The answer is ${[...text.slice(bytes.length)].map(glyph).join('')}`);
}

/**
 * A square for each weight, on the triangle of keys that a query may see. Squares of one shade
 * share a path, which keeps the page light.
 * @param {Trace} trace
 * @param {number} head
 */
function squares(trace, head) {
  const length = trace.text.length - 1, shades = 16, paths = Array(shades + 1).fill('');
  for (let query = 0; query < length; ++query) {
    rowOf(trace, 'weights', head, query).forEach((weight, key) => {
      paths[Math.round(Math.sqrt(weight || 0) * shades)] += `M${key} ${query}h1v1h-1z`;
    });
  }
  return [
    shape('path', {class: 'visible', d: `M0 0${'h1v1'.repeat(length)}H0z`}),
    ...paths.flatMap((d, shade) => d && shade ? shape('path', {class: 'weights', d, opacity: shade / shades}) : []),
  ];
}

/**
 * @param {SVGSVGElement} picture
 * @param {Trace} trace
 * @param {number} head
 */
export function drawSmallMap(picture, trace, head) {
  fill(picture, [0, 0, trace.text.length - 1, trace.text.length - 1], squares(trace, head));
}

/**
 * @param {SVGSVGElement} picture
 * @param {Trace} trace
 * @param {number} head
 * @param {number} chosenQuery
 */
export function drawMap(picture, trace, head, chosenQuery) {
  const length = trace.text.length - 1, shapes = squares(trace, head);
  trace.text.slice(0, -1).forEach((byte, place) => shapes.push(
      shape('text', {class: 'letter', x: -0.8, y: place + 0.85, 'font-size': 1}, glyph(byte)),
      shape('text', {class: 'letter', x: place + 0.5, y: length + 1.15, 'font-size': 1}, glyph(byte))));
  shapes.push(shape('rect', {class: 'chosen', x: -1.4, y: chosenQuery, width: chosenQuery + 2.4, height: 1}));
  fill(picture, [-1.6, -0.2, Math.max(length, 16) + 1.8, Math.max(length, 16) + 1.8], shapes);
}

/**
 * @param {SVGSVGElement} map
 * @param {MouseEvent} event
 */
export function queryAt(map, {clientX, clientY}) {
  return Math.floor(new DOMPoint(clientX, clientY).matrixTransform(map.getScreenCTM()?.inverse()).y);
}
