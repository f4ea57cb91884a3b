// What all the drawings share. Text goes into the page only as text nodes, and never as markup.

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} within
 * @returns {T}
 */
export function find(selector, type, within = document) {
  const found = within.querySelector(selector);
  if (!(found instanceof type)) throw new Error(`the page has no ${selector}`);
  return found;
}

/**
 * @param {string} selector
 * @param {string} text
 * @param {ParentNode} within
 */
export function write(selector, text, within = document) {
  const element = find(selector, Element, within);
  if (element.textContent !== text) element.textContent = text;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...(Node | string)} children
 */
export function shape(tag, attributes, ...children) {
  const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/**
 * @param {SVGSVGElement} picture
 * @param {number[]} box left, top, width and height
 * @param {Element[]} shapes
 */
export function fill(picture, box, shapes) {
  picture.setAttribute('viewBox', box.join(' '));
  picture.replaceChildren(...shapes);
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** @param {number} exponent */
export const powerOfTen = (exponent) =>
    `10${[...String(exponent)].map((sign) => '⁰¹²³⁴⁵⁶⁷⁸⁹'[Number(sign)] ?? '⁻').join('')}`;

const threeDigits = new Intl.NumberFormat('en', {maximumSignificantDigits: 3});

/**
 * @param {number} value
 * @returns {string}
 */
export function readable(value) {
  if (!Number.isFinite(value)) return 'not finite';
  if (value < 0) return `−${readable(-value)}`;
  if (value === 0 || (value >= 1e-3 && value < 1e7)) return threeDigits.format(Math.abs(value));
  const [digits, exponent] = value.toExponential(1).split('e');
  return `${digits} × ${powerOfTen(Number(exponent))}`;
}
