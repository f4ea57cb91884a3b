// Connects the controls to the run, and the run to the drawings.
import {drawArcs, drawMap, drawSmallMap, queryAt} from './attention.js';
import {drawChart, stepAt} from './charts.js';
import {clamp, find, write} from './draw.js';
import {copyingHead, heads, nameOf} from './question.js';
import {Run} from './run.js';
import {checkpointEvery, defaults, forms, fromAddress, learningRates, longestQuestion, toAddress,
        toCommands, totalSteps} from './settings.js';
import {drawSoftmax} from './softmax.js';

/** @typedef {import('./settings.js').Settings} Settings */
/** @typedef {import('./run.js').View} View */

const collapsedEntropy = 0.1, learnedAccuracy = 0.9, suggestedSwitch = 40;

const [timeline, rate, seed, question, row] =
    ['#timeline', '#rate', '#seed', '#question', '#row'].map((id) => find(id, HTMLInputElement));
const form = find('#form', HTMLSelectElement), notice = find('#notice', HTMLElement);
const playButton = find('#play', HTMLButtonElement);
const charts = [...document.querySelectorAll('figure')];

// Each template becomes two cards, one for each model.
const cards = ['without', 'with'].map((side) => {
  const [answer, maps, softmax] = ['#answers', '#maps', '#softmaxes'].map((id) => {
    const {content} = find(`${id} template`, HTMLTemplateElement);
    const card = document.importNode(find('article', HTMLElement, content), true);
    card.classList.add(side);
    return find(id, HTMLElement).appendChild(card);
  });
  const choice = find('.heads label', HTMLElement, maps);
  choice.replaceWith(...Array.from({length: heads}, (_, head) => {
    const label = document.importNode(choice, true);
    Object.assign(find('input', HTMLInputElement, label), {name: side, value: head});
    write('span', `Head ${head}`, label);
    return label;
  }));
  return {answer, maps, softmax};
});
const switchButton = find('button', HTMLButtonElement, cards[0].answer);
find('button', HTMLButtonElement, cards[1].answer).replaceWith(
    Object.assign(document.createElement('p'), {id: 'form-meaning'}));

/** @type {Run} exported for the tests, and for the browser's console */
export let run;
/** @type {(number | null)[]} null follows the head that copies best */
let chosenHeads = [];
/** @type {number | null} null is the query that predicts the answer's first character */
let chosenQuery = null;
/** @type {View | null} */
let drawnView = null;
let summary = '', frameIsRequested = false;

/** @param {string} text */
function tell(text) {
  notice.textContent = text;
  notice.className = '';
}

/** @param {Settings} settings */
function start(settings) {
  run?.stop();
  tell('');
  chosenHeads = [null, null];
  run = new Run(settings, requestFrame, (reason) => tell(
      `A model has stopped: ${reason}. The playground needs a browser with WebAssembly SIMD.`));
  const distances = learningRates.map((lr) => Math.abs(Math.log(lr / settings.lr)));
  rate.valueAsNumber = distances.indexOf(Math.min(...distances));
  showRate(settings.lr);
  form.value = settings.form;
  seed.valueAsNumber = settings.seed;
  question.value = settings.question;
  write('#form-meaning', forms[settings.form]);
}

function startFromAddress() {
  const {settings, problems} = fromAddress(location.hash);
  start(settings);
  tell(problems.join(' '));
}

function updateAddress() { history.replaceState(null, '', toAddress(run.settings)); }

/** @param {Partial<Settings>} changes */
function restartWith(changes) {
  start({...run.settings, switchAt: null, ...changes});
  updateAddress();
}

/** @param {number} lr */
function showRate(lr) {
  write('#rate-value', String(lr));
  rate.setAttribute('aria-valuetext', String(lr));
}

function drawControls() {
  const {step, settings} = run, isOver = run.reached === totalSteps;
  playButton.dataset.does = run.isTraining ? 'pause' : isOver ? 'again' : 'resume';
  write('span', run.isTraining ? 'Pause' : isOver ? 'Run again' : 'Resume', playButton);
  timeline.valueAsNumber = run.checkpoint;
  write('#step', String(step));

  const switchAt = step < totalSteps ? run.checkpoint : settings.switchAt ?? suggestedSwitch;
  const isOn = settings.switchAt !== null && settings.switchAt <= switchAt;
  write('span', isOn ? 'Start again without QK-Norm' : run.isTraining ? 'Switch QK-Norm on now' :
                `Switch QK-Norm on at step ${switchAt}`, switchButton);
  switchButton.onclick = () => {
    if (isOn) return restartWith({});
    run.switchOn(switchAt);
    updateAddress();
  };

  const address = toAddress({...settings, question: defaults.question});
  for (const link of find('#presets', HTMLElement).querySelectorAll('a'))
    link.setAttribute('aria-current', String(link.getAttribute('href') === address));
  write('#commands', toCommands(settings));
}

/**
 * @param {number} accuracy
 * @param {number} step
 * @param {number} entropy
 */
function conditionOf(accuracy, step, entropy = Infinity) {
  if (accuracy >= learnedAccuracy) return 'Learned to copy';
  if (entropy < collapsedEntropy) return 'Attention collapsed';
  return step === 0 ? 'Untrained' : step < totalSteps ? 'Still learning' : 'Did not master it';
}

/**
 * @param {View} view
 * @returns {string} a summary, for a screen reader
 */
function drawView({step, question: asked, looks}) {
  const {text} = looks[1].right, query = clamp(chosenQuery ?? asked.bytes.length - 1, 0, text.length - 2);
  Object.assign(row, {max: text.length - 2, value: query});
  const meaning = `${nameOf(text[query])} at position ${query}` +
      (asked.expected ? `, which must predict ${nameOf(text[query + 1])}` : '');
  write('#row-meaning', meaning);
  row.setAttribute('aria-valuetext', meaning);
  write('#question-hint', asked.expected ? 'The arcs show where one head looked to write each digit.' :
      'The models know only stories like “Ada wrote 48213. Ben typed”, so expect nonsense.');

  const summaries = cards.map(({answer, maps, softmax}, i) => {
    const {accuracy, own, right} = looks[i], {history, switchedAt} = run.models[i];
    const head = chosenHeads[i] ?? copyingHead(right, asked);
    const name = i === 1 ? 'With QK-Norm' :
        switchedAt !== null && step >= switchedAt ? `QK-Norm from step ${switchedAt}` : 'Without QK-Norm';
    for (const card of [answer, maps, softmax]) write('h3', name, card);

    const condition = conditionOf(accuracy, step, history[step - 1]?.entropy);
    const score = `${Math.round(100 * accuracy)}%`;
    write('.condition', condition, answer);
    write('.score b', score, answer);
    drawArcs(find('svg', SVGSVGElement, answer), own, asked, head);

    drawMap(find('.map', SVGSVGElement, maps), right, head, query);
    maps.querySelectorAll('label').forEach((label, each) => {
      drawSmallMap(find('svg', SVGSVGElement, label), right, each);
      find('input', HTMLInputElement, label).checked = each === head;
    });
    drawSoftmax(softmax, right, head, query);
    return `${name}: ${condition}, ${score} right.`;
  });
  return `Step ${step}. ${summaries.join(' ')}`;
}

function requestFrame() {
  if (frameIsRequested) return;
  frameIsRequested = true;
  requestAnimationFrame(() => {
    frameIsRequested = false;
    drawControls();
    for (const chart of charts) drawChart(chart, run.models, run.step);
    if (run.view && run.view !== drawnView) summary = drawView(drawnView = run.view);
    // A screen reader hears the outcome, and not every step.
    write('#status', !run.isTraining && run.view?.step === run.step ? summary : '');
  });
}

function redrawAll() {
  drawnView = null;
  requestFrame();
}

/** @param {number} query */
function chooseQuery(query) {
  chosenQuery = query;
  redrawAll();
}

form.append(...Object.keys(forms).map((name) => new Option(name)));
rate.max = String(learningRates.length - 1);
Object.assign(timeline, {max: totalSteps, step: checkpointEvery});
Object.assign(question, {maxLength: longestQuestion, placeholder: defaults.question});

playButton.onclick = () => {
  if (run.isTraining) run.pauseAt(run.checkpoint);
  else if (run.reached < totalSteps) run.play();
  else start(run.settings);
};
timeline.oninput = () => run.pauseAt(timeline.valueAsNumber);
rate.oninput = () => showRate(learningRates[rate.valueAsNumber]);
rate.onchange = () => restartWith({lr: learningRates[rate.valueAsNumber]});
form.onchange = () => restartWith({form: form.value});
seed.onchange = () => seed.reportValidity() && restartWith({seed: seed.valueAsNumber});
question.oninput = () => {
  chosenQuery = null;
  run.ask(question.value || defaults.question);
  updateAddress();
};
row.oninput = () => chooseQuery(row.valueAsNumber);
cards.forEach(({maps}, i) => {
  const map = find('.map', SVGSVGElement, maps);
  map.onclick = (event) => chooseQuery(queryAt(map, event));
  maps.onchange = () => {
    chosenHeads[i] = Number(find('input:checked', HTMLInputElement, maps).value);
    redrawAll();
  };
});
for (const chart of charts) {
  const picture = find('svg', SVGSVGElement, chart);
  const goTo = (/** @type {MouseEvent} */ {clientX}) => run.pauseAt(
      Math.max(Math.round(stepAt(picture, clientX) / checkpointEvery), 0) * checkpointEvery);
  picture.onclick = goTo;
  picture.onmousemove = (event) => event.buttons === 1 && goTo(event);
}
addEventListener('resize', redrawAll);
addEventListener('hashchange', startFromAddress);
startFromAddress();
