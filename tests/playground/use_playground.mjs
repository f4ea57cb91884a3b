// Uses the playground as a visitor would. It prints the page's size and times, but tests no time.
import assert from 'node:assert/strict';
import {execFileSync, spawn} from 'node:child_process';
import {once} from 'node:events';
import {readdirSync, readFileSync, rmSync, writeFileSync} from 'node:fs';
import {createInterface} from 'node:readline';
import {setTimeout as sleep} from 'node:timers/promises';
import {fileURLToPath} from 'node:url';
import {gzipSync} from 'node:zlib';

import {Chromium} from '../browser/chromium.mjs';

const [folder, clearhead] = process.argv.slice(2);
const keys = {Tab: 9, Enter: 13, Home: 36, ArrowLeft: 37, ArrowRight: 39, ArrowDown: 40};
const sum = (values) => values.reduce((a, b) => a + b, 0);

const size = sum(readdirSync(folder).map((name) => gzipSync(readFileSync(`${folder}/${name}`)).length));
console.log(`The page is ${Math.round(size / 1000)} kB compressed.`);
assert.ok(size < 1e6);

const serve = fileURLToPath(new URL('../../playground/serve.py', import.meta.url));
const server = spawn('python3', [serve, folder, 'no-manual'], {stdio: ['ignore', 'pipe', 'inherit']});
process.on('exit', () => server.kill());
const [greeting] = await once(createInterface(server.stdout), 'line');
const [home] = /http:\/\/127\.0\.0\.1:\d+\//.exec(greeting);

const browser = await Chromium.start('profile');
const problems = [];
browser.on('Runtime.exceptionThrown', (event) => problems.push(event.exceptionDetails));
browser.on('Log.entryAdded', ({entry}) => entry.level === 'error' && problems.push(entry.text));
browser.on('Network.requestWillBeSent', ({request: {url}}) => {
  if (!url.startsWith(home) && !url.startsWith('data:')) problems.push(url);
});

const texts = (selector) =>
    browser.call((s) => [...document.querySelectorAll(s)].map((each) => each.textContent), selector);
const text = async (selector) => (await texts(selector))[0];
const ofRun = (read) => browser.call(`async () => (${read})((await import('./main.js')).run)`);
const focus = (selector) => browser.call((s) => document.querySelector(s).focus(), selector);
const press = (key) => browser.press(key, keys[key]);
const address = () => browser.call(() => location.hash);
const answers = () =>
    browser.call(() => [...document.querySelectorAll('.arcs')].map((arcs) => arcs.ariaLabel.slice(14)));

async function until(holds, every = 100) {
  const deadline = Date.now() + 400_000;
  while (!await holds()) {
    assert.deepEqual(problems, []);
    assert.doesNotMatch(await text('#notice'), /has stopped/);
    assert.ok(Date.now() < deadline, `gave up waiting for ${holds}`);
    await sleep(every);
  }
}

const untilStep = (step) => until(async () => Number(await text('#step')) >= step);
const untilShown = (step) => until(async () => (await text('#status')).startsWith(`Step ${step}.`), 250);
const twoFrames = () => browser.call(async () => {
  await new Promise(requestAnimationFrame);
  await new Promise(requestAnimationFrame);
});

async function open(hash) {
  await browser.open('about:blank');
  await browser.open(home + hash);
}

async function ask(question) {
  await browser.call(() => document.querySelector('#question').select());
  await focus('#question');
  await browser.send('Input.insertText', {text: question});
  await until(async () => (await texts('.with .arcs .letter')).join('').startsWith(question));
}

// Runs the commands that the page shows, and compares the first steps of both models with theirs.
async function compareWithNative(steps, tolerance) {
  rmSync('runs', {recursive: true, force: true});
  const native = {};
  for (const command of (await text('#commands')).replaceAll('\\\n', '').trim().split('\n')) {
    const words = command.split(/ +/).slice(1), out = words[2];
    if (!words.includes('--stop-after')) words.push('--stop-after', String(steps));
    execFileSync(clearhead, [...words, '--threads', '1'], {stdio: 'pipe'});
    native[out] = readFileSync(`${out}/metrics.jsonl`, 'utf8').trim().split('\n').map(JSON.parse)
                      .filter((line) => 'loss' in line);
  }
  const expected = [[...native['runs/without'], ...native['runs/switched'] ?? []], native['runs/with']];
  const histories = await ofRun((run) => run.models.map((model) => model.history));
  const worst = {loss: 0, maxLogit: 0, entropy: 0};
  expected.forEach((lines, model) => {
    assert.equal(lines.length, steps);
    lines.forEach(({loss, max_logit: [logits], entropy: [entropies]}, step) => {
      const right = {loss, maxLogit: Math.max(...logits), entropy: sum(entropies) / entropies.length};
      for (const name in worst)
        worst[name] = Math.max(worst[name], Math.abs(histories[model][step][name] / right[name] - 1));
    });
  });
  const differences = Object.entries(worst).map(([name, x]) => `${name} ${x.toExponential(1)}`).join(', ');
  console.log(`Over ${steps} steps, the relative differences from the native build are: ${differences}.`);
  assert.ok(Object.values(worst).every((difference) => difference < tolerance));
}

async function theDefaultRunShowsTheLesson() {
  const seconds = async () => (await browser.call(() => performance.now() / 1000)).toFixed(1);
  await open('');
  await until(async () => (await texts('[data-metric=loss] .point')).length === 2, 30);
  const first = await seconds();
  await until(() => text('#status'), 500);
  console.log(`The first points are drawn after ${first} s, and the run ends after ${await seconds()} s.`);

  assert.deepEqual(await texts('.condition'), ['Attention collapsed', 'Learned to copy']);
  const [without, normed] = await ofRun((run) => run.models.map((model) => model.history[299]));
  assert.ok(without.maxLogit > 1000 && normed.maxLogit < 100 && normed.loss < without.loss - 0.2);
  assert.ok(parseInt(await text('.without .score b')) < 10);
  assert.equal((await answers())[1], '48213');
  if (process.env.SCREENSHOT) {
    const clip = {x: 24, y: 12, width: 1232, height: 778, scale: 1};
    const {data} = await browser.send('Page.captureScreenshot', {clip});
    writeFileSync(process.env.SCREENSHOT, Buffer.from(data, 'base64'));
  }
  // A collapsing run magnifies rounding errors, so only its start can be compared.
  await compareWithNative(10, 1e-3);
}

async function theSoftmaxPanelShowsARealRow() {
  const [collapsed, healthy] = await texts('.verdict');
  assert.match(collapsed, /^(None|Only)/);
  assert.match(healthy, /^[\d.]+%/);
  const [s, p, g, ds] = await browser.call(async () => {
    const {run} = await import('./main.js'), {rowOf} = await import('./question.js');
    const head = Number(document.querySelector('.with .heads :checked').value);
    return ['logits', 'weights', 'weightGradients', 'logitGradients'].map(
        (part) => rowOf(run.view.looks[1].right, part, head, 26));
  });
  assert.equal(p.indexOf(Math.max(...p)), 10, 'the first digit is copied from position 10');
  const total = sum(s.map(Math.exp)), mean = sum(p.map((weight, i) => weight * g[i]));
  assert.ok(Math.hypot(...ds) > 0);
  s.forEach((logit, i) => {
    assert.ok(Math.abs(p[i] - Math.exp(logit) / total) < 1e-5);
    assert.ok(Math.abs(ds[i] - p[i] * (g[i] - mean)) < 1e-5 * Math.hypot(...g));
  });
  const shown = await texts('.with td:nth-child(2)');
  assert.deepEqual(shown.map((cell) => Number(cell.replace('−', '-'))).filter((_, i) => Math.abs(s[i]) > 0.01),
                   s.filter((x) => Math.abs(x) > 0.01).map((x) => Number(x.toPrecision(3))));

  await focus('#row');
  await press('ArrowRight');
  await twoFrames();
  assert.equal(await text('#row-meaning'), '“4” at position 27, which must predict “8”');
  await browser.click('.with .heads label:nth-child(2)');
  await press('ArrowRight');
  await twoFrames();
  assert.match(await text('.with .reason'), /^In head 2,/);
}

async function questionsAreAnsweredAndStayText() {
  await ask('Joe wrote 90715. Fay typed');
  assert.equal((await answers())[1], '90715');
  assert.equal(await address(), '#question=Joe+wrote+90715.+Fay+typed');
  await ask('<img src=x onerror=alert(1)>&amp;');
  assert.deepEqual(await texts('img'), []);
  await browser.send('Input.insertText', {text: 'é😀'});
  await until(async () => (await texts('.with .arcs .letter')).join('').includes(`;${'□'.repeat(6)}`));
  await ask('Ada wrote 48213. Ben typed');
}

async function itFitsAPhone() {
  await browser.emulate({width: 320, theme: 'dark'});
  await browser.click('summary');
  await twoFrames();
  assert.ok(await browser.call(() => document.documentElement.scrollWidth <= innerWidth));
  await browser.emulate({width: 1280, theme: 'light'});
}

async function goingBackAndSwitchingOnRescuesTheRun() {
  await focus('#timeline');
  await press('Home');
  await untilShown(0);
  assert.deepEqual(await texts('.condition'), ['Untrained', 'Untrained']);
  for (let i = 0; i < 4; ++i) await press('ArrowRight');
  await untilShown(40);
  assert.equal(await text('.without .foot button'), 'Switch QK-Norm on at step 40');
  await browser.click('.without .foot button');
  await until(() => ofRun((run) => run.models[0].switchedAt === 40));
  await until(async () => await text('.condition') === 'Learned to copy' ||
                          await ofRun((run) => run.reached === 300), 500);
  assert.equal(await text('.condition'), 'Learned to copy');
  const {history, abandoned} = await ofRun((run) => ({...run.models[0]}));
  assert.deepEqual(history.slice(0, 40), abandoned.slice(0, 40));
  assert.ok(abandoned[40].maxLogit > 1000 && history[40].maxLogit < 4.001);  // the bound is √16
  assert.equal(await address(), '#switch=40');
}

async function theAddressHoldsTheSettings() {
  await open('#lr=0.002&qk-norm=layernorm&seed=3&switch=20');
  await untilStep(60);  // which is past the warm-up
  await press('Tab');
  while (await browser.call(() => document.activeElement.id) !== 'play') await press('Tab');
  await press('Enter');
  await until(() => text('#status'));
  const reached = await ofRun((run) => run.reached);
  assert.equal(await text('#play'), 'Resume');
  assert.equal(await text('#answers h3'), 'QK-Norm from step 20');
  await compareWithNative(60, 1e-3);
  assert.ok(await ofRun((run) => run.reached) <= reached + 1, 'it trained while it was paused');
  await press('Enter');
  await untilStep(reached + 2);

  await focus('#rate');
  await press('ArrowLeft');
  await focus('#form');
  await press('ArrowDown');
  assert.equal(await address(), '#lr=0.001&qk-norm=layernorm-per-head&seed=3');

  await browser.call(() => { location.hash = '#lr=fast&qk-norm=<b>&colour=red&seed=2'; });
  await until(() => text('#notice'));
  assert.match(await text('#notice'), /“lr” must be a number .* ignores “<b>”.* no setting “colour”/);
  assert.deepEqual(await ofRun(({settings}) => [settings.lr, settings.form, settings.seed]), [0.1, 'rms', 2]);
}

try {
  await browser.send('Emulation.setScrollbarsHidden', {hidden: true});
  await browser.emulate({width: 1280, theme: 'light'});
  // Each starts with the page as the one before it left it.
  for (const check of [theDefaultRunShowsTheLesson, theSoftmaxPanelShowsARealRow,
                       questionsAreAnsweredAndStayText, itFitsAPhone,
                       goingBackAndSwitchingOnRescuesTheRun, theAddressHoldsTheSettings]) {
    await check();
    console.log(`passed at ${Math.round(performance.now() / 1000)} s: ${check.name}`);
  }
  assert.deepEqual(problems, []);
} finally {
  await browser.close();
  server.kill();
}
