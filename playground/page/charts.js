// The three charts of training.
import {clamp, fill, find, powerOfTen, readable, shape, write} from './draw.js';
import {totalSteps} from './settings.js';

/** @typedef {import('./model.js').Model} Model */
/** @typedef {import('./model.js').Measured} Measured */

const margin = {left: 38, right: 12, top: 10, bottom: 22};
const sides = ['without', 'with'];

/**
 * @typedef {object} Axis It starts with this range, and grows to hold every value.
 * @property {number} low
 * @property {number} high
 * @property {(value: number) => number} scale
 * @property {number[]} ticks
 */

/** @type {Record<keyof Measured, Axis>} */
const axes = {
  loss: {low: 0.45, high: 6, scale: Math.log, ticks: [0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500]},
  maxLogit: {low: 0.1, high: 1e5, scale: Math.log, ticks: Array.from({length: 12}, (_, i) => 10 ** i)},
  entropy: {low: 0, high: 3.3, scale: (value) => value, ticks: [0, 1, 2, 3]},
};

/**
 * @param {SVGSVGElement} picture
 * @param {number} clientX
 */
export function stepAt(picture, clientX) {
  const {left, width} = picture.getBoundingClientRect();
  return (clientX - left - margin.left) / (width - margin.left - margin.right) * totalSteps;
}

/**
 * Draws the steps up to `step` in full colour, and any later ones faintly.
 * @param {HTMLElement} figure
 * @param {Model[]} models
 * @param {number} step
 */
export function drawChart(figure, models, step) {
  const metric = /** @type {keyof Measured} */ (figure.dataset.metric), axis = axes[metric];
  const picture = find('svg', SVGSVGElement, figure), {clientWidth: width, clientHeight: height} = picture;
  const valuesOf = (/** @type {Measured[]} */ history) => history.map((measured) => measured[metric]);
  const series = models.map((model) => valuesOf(model.history));
  const abandoned = valuesOf(models[0].abandoned);
  const all = [...series.flat(), ...abandoned].filter((value) => Number.isFinite(axis.scale(value)));
  const low = Math.min(axis.low, ...all), high = Math.max(axis.high, ...all);
  const right = width - margin.right, bottom = height - margin.bottom;
  const x = (/** @type {number} */ at) => margin.left + at / totalSteps * (right - margin.left);
  const y = (/** @type {number} */ value) => bottom - (bottom - margin.top) *
      clamp((axis.scale(value) - axis.scale(low)) / (axis.scale(high) - axis.scale(low)), 0, 1);
  const line = (/** @type {number[]} */ values, /** @type {string} */ style) => shape('polyline', {
    class: style,
    points: values.map((value, i) => isNaN(value) ? '' : `${x(i + 1).toFixed(1)},${y(value).toFixed(1)}`).join(' '),
  });

  const shapes = [];
  for (const tick of axis.ticks.filter((tick) => tick >= low && tick <= high)) {
    shapes.push(shape('path', {class: 'grid', d: `M${margin.left} ${y(tick)}H${right}`}),
                shape('text', {class: 'tick end', x: margin.left - 6, y: y(tick) + 4},
                      tick < 1000 ? String(tick) : powerOfTen(Math.round(Math.log10(tick)))));
  }
  for (let tick = 0; tick <= totalSteps; tick += 100)
    shapes.push(shape('text', {class: 'tick', x: x(tick), y: height - 4}, tick ? String(tick) : 'step 0'));
  const {switchedAt} = models[0];
  if (switchedAt !== null) {
    const isLate = switchedAt > totalSteps * 0.6;
    shapes.push(line(abandoned.fill(NaN, 0, Math.max(switchedAt - 1, 0)), 'abandoned'),
                shape('path', {class: 'event', d: `M${x(switchedAt)} 0V${bottom}`}),
                shape('text', {class: `tick halo ${isLate ? 'end' : 'start'}`,
                               x: x(switchedAt) + (isLate ? -5 : 5), y: 10}, 'QK-Norm on'));
  }
  shapes.push(shape('path', {class: 'cursor', d: `M${x(step)} ${margin.top}V${bottom}`}));
  series.forEach((values, i) => {
    const value = values[Math.max(step, 1) - 1];
    write(`.reading.${sides[i]}`, value === undefined ? '–' : readable(value), figure);
    shapes.push(line(values, `later ${sides[i]}`), line(values.slice(0, step), `past ${sides[i]}`));
    if (!Number.isFinite(value)) return;
    // A square and a circle, so that colour is not the only difference.
    shapes.push(shape('rect', {class: `point ${sides[i]}`, x: x(step) - 5, y: y(value) - 5,
                               width: 10, height: 10, rx: i === 0 ? 1 : 5}));
  });
  fill(picture, [0, 0, width, height], shapes);
}
