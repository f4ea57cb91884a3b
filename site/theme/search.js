// Shows the sections that have every word, with those that have them in their titles first.
const home = new URL('.', document.currentScript.src);
const [box, results, page] = ['search', 'results', 'page'].map((id) => document.getElementById(id));

function element(tag, textContent) {
  return Object.assign(document.createElement(tag), {textContent});
}

function score({title, text}, words) {
  const scores = words.map((word) => (title.toLowerCase().includes(word) ? 10 : 0) +
                                     Math.min(text.toLowerCase().split(word).length - 1, 5));
  return scores.includes(0) ? 0 : scores.reduce((a, b) => a + b, 0);
}

function search() {
  const words = box.value.toLowerCase().split(/\s+/).filter(Boolean);
  results.hidden = words.length === 0;
  page.hidden = !results.hidden;
  const found = sections.map((section) => ({...section, score: score(section, words)}))
                    .filter((section) => section.score > 0)
                    .sort((a, b) => b.score - a.score);
  results.replaceChildren(element('h1', `${found.length} found`));
  for (const {url, title, text} of found.slice(0, 40)) {
    const start = Math.max(text.toLowerCase().indexOf(words[0]) - 80, 0);
    const link = Object.assign(element('a', title), {href: new URL(url, home)});
    results.append(link, element('p', `…${text.slice(start, start + 240)}…`));
  }
}

box.addEventListener('input', search);
results.addEventListener('click', ({target}) => {
  if (!target.href) return;
  box.value = '';  // the link may be to this very page
  search();
});
