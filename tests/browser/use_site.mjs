// Opens the manual from its folder, with no network, and reads and searches it.
import assert from 'node:assert/strict';
import {existsSync, readdirSync, readFileSync} from 'node:fs';
import {pathToFileURL} from 'node:url';

import {Chromium} from './chromium.mjs';

const read = (path) => readFileSync(path, 'utf8');

// Neither a page nor the search may hold the teacher's answers, or an exercise's solution.
const answer = 'The first term has no factor of p';
assert.ok(read(new URL('../../docs/teaching.md', import.meta.url)).includes(answer));
for (const site of ['site', 'handout-site']) {
  assert.match(read(`${site}/teaching.html`), /Derivation questions.*The experiment/s);
  for (const page of ['teaching.html', 'search-index.js'])
    assert.ok(!read(`${site}/${page}`).includes(answer), `${site}/${page} has the answers`);
  for (const folder of ['examples/exercises', 'examples/track/solution', 'tests/course'])
    assert.ok(!existsSync(`${site}/source/${folder}`), `${site} has ${folder}`);
}

// The playground is there wherever it can be built, and its links lead into the manual.
const hasPlayground = existsSync(`${process.argv[2]}/playground/clearhead.wasm`);
assert.equal(existsSync('site/playground/clearhead.wasm'), hasPlayground);
assert.equal(read('site/index.html').includes('href="playground/index.html"'), hasPlayground);
const playground = read(new URL('../../playground/page/index.html', import.meta.url));
const links = [...playground.matchAll(/href="\.\.\/([^"#]+)#?([^"]*)"/g)];
assert.ok(links.length > 5);
for (const [, page, heading] of links)
  assert.ok(read(`site/${page}`).includes(`id="${heading || 'page'}"`), `${page}#${heading}`);

const browser = await Chromium.start('site-profile');
const problems = [];
browser.on('Runtime.exceptionThrown', (event) => problems.push(event.exceptionDetails.text));
browser.on('Network.loadingFailed', (event) => problems.push(event.errorText));
browser.on('Network.requestWillBeSent', ({request}) => {
  if (!/^(file|data):/.test(request.url)) problems.push(request.url);
});
const open = (page) => browser.open(pathToFileURL(`site/${page}`).href);
const count = (selector) => browser.call((s) => document.querySelectorAll(s).length, selector);
const text = (id) => browser.call((id) => document.getElementById(id).innerText, id);

async function search(words) {
  await open('lessons/01_tensors.html');
  await browser.click('#search');
  await browser.send('Input.insertText', {text: words});
  return text('results');
}

try {
  await browser.emulate({width: 1200, theme: 'light'});
  const lessons = readdirSync('site/lessons').filter((name) => /^\d/.test(name));
  assert.ok(lessons.length >= 20);
  for (const lesson of lessons) {
    await open(`lessons/${lesson}`);
    assert.ok(await browser.call(() => document.images[0]?.naturalWidth), `${lesson}: no figure`);
    const formulas = await browser.call(
        () => [...document.querySelectorAll('math')].map((math) => math.textContent).join());
    assert.doesNotMatch(formulas, /\\|&/, `${lesson} shows LaTeX`);
  }
  await open('lessons/08_attention.html');
  assert.ok(await count('math mfrac') > 0);
  await open('reference.html');
  assert.match(await text('page'), /rms_norm/);

  assert.match(await search('<b>nonsense</b>'), /^0 found/);
  assert.match(await search('attention_with_statistics'), /nn\/ops\/attention\.hpp/);
  assert.match(await search('Topological order'), /Reverse mode/);
  await Promise.all([browser.next('Page.loadEventFired'), browser.click('#results a')]);
  assert.match(await text('page'), /topological/);

  await browser.emulate({width: 390, theme: 'dark'});
  await open('index.html');
  assert.ok(await browser.call(() => document.documentElement.scrollWidth <= innerWidth));
  assert.deepEqual(problems, []);
} finally {
  await browser.close();
}
