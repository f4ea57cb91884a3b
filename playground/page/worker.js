// Trains one model, and answers the page between two steps. ../exports.cpp has what this calls.
import load from './clearhead.js';
import {checkpointEvery, totalSteps} from './settings.js';

/**
 * @typedef {{loss: number, maxLogit: number, entropy: number}} Measured
 *
 * @typedef {object} Trace Each array is [heads, queries, keys].
 * @property {Uint8Array} text which is one byte longer than the queries, for the last target
 * @property {Float64Array} logits
 * @property {Float64Array} weights
 * @property {Float64Array} weightGradients
 * @property {Float64Array} logitGradients
 *
 * @typedef {object} Look What a model does at one checkpoint.
 * @property {number} accuracy
 * @property {Trace} own of the question and the model's answer
 * @property {Trace} right of the question and the right answer, if there is one
 *
 * @typedef {{type: 'start', form: string, lr: number, seed: number}
 *   | {type: 'play', playing: boolean}
 *   | {type: 'switch', form: string, step: number}
 *   | {type: 'look', step: number, question: Uint8Array, expected: Uint8Array | null}} Request
 *
 * @typedef {{type: 'stepped', measured: Measured}
 *   | {type: 'switched', step: number}
 *   | {type: 'looked', look: Look}
 *   | {type: 'failed', reason: string}} Reply
 */

const freeAnswerLength = 8;
const loading = load();
/** @type {Awaited<typeof loading>} */
let core;
let step = 0, playing = false, stepIsQueued = false;
/** @type {{form: string, step: number} | null} */
let plannedSwitch = null;
/** @type {Map<number, number>} */
const accuracies = new Map();

/** @param {Reply} message */
const reply = (message) => postMessage(message);

/**
 * @param {string} name
 * @param {...(string | number | Uint8Array)} values
 */
function call(name, ...values) {
  const types = values.map((value) => value instanceof Uint8Array ? 'array' : typeof value);
  const start = core.ccall(name, 'number', types, values) / Float64Array.BYTES_PER_ELEMENT + 1;
  return core.HEAPF64.slice(start, start + core.HEAPF64[start - 1]);
}

/**
 * @param {number} at
 * @param {Uint8Array} question
 * @param {Iterable<number>} answer
 * @returns {Trace}
 */
function trace(at, question, answer) {
  const text = Uint8Array.of(...question, ...answer), all = call('trace', at, text, text.length);
  const [logits, weights, weightGradients, logitGradients] =
      [0, 1, 2, 3].map((part) => all.subarray(part * all.length / 4, (part + 1) * all.length / 4));
  return {text, logits, weights, weightGradients, logitGradients};
}

/**
 * @param {number} at
 * @param {Uint8Array} question
 * @param {Uint8Array | null} expected
 * @returns {Look}
 */
function look(at, question, expected) {
  const accuracy = accuracies.get(at) ?? call('accuracy', at)[0];
  accuracies.set(at, accuracy);
  const answer = call('answer', at, question, question.length, expected?.length ?? freeAnswerLength);
  const own = trace(at, question, answer);
  const isWrong = expected?.some((byte, i) => byte !== answer[i]);
  return {accuracy, own, right: expected && isWrong ? trace(at, question, expected) : own};
}

function switchIfDue() {
  if (plannedSwitch === null || plannedSwitch.step > step) return;
  step = plannedSwitch.step;
  call('switch_on', plannedSwitch.form, step);
  plannedSwitch = null;
  accuracies.clear();
  reply({type: 'switched', step});
}

// Each step is a message to ourselves, so that the page's requests get their turn. A timer would
// do the same, but browsers slow timers down.
const steps = new MessageChannel();
steps.port1.onmessage = () => inTurn(() => {
  stepIsQueued = false;
  if (!playing || step === totalSteps) return;
  const [loss, maxLogit, entropy] = call('train_one_step');
  reply({type: 'stepped', measured: {loss, maxLogit, entropy}});
  if (++step % checkpointEvery === 0) switchIfDue();
});

/** @param {MessageEvent<Request>} event */
onmessage = ({data: request}) => inTurn(() => {
  if (request.type === 'start') call('start', request.form, request.lr, request.seed);
  if (request.type === 'play') playing = request.playing;
  if (request.type === 'look')
    reply({type: 'looked', look: look(request.step, request.question, request.expected)});
  if (request.type === 'switch') {
    plannedSwitch = request;
    switchIfDue();
  }
});

/** @param {() => void} work */
async function inTurn(work) {
  try {
    core = await loading;
    work();
    if (stepIsQueued || !playing || step === totalSteps) return;
    stepIsQueued = true;
    steps.port2.postMessage(null);
  } catch (error) {
    playing = false;
    reply({type: 'failed', reason: String(error)});
  }
}
