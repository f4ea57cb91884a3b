// What the visitor can set, and how the address holds it.

/**
 * @typedef {object} Settings
 * @property {number} lr the peak learning rate
 * @property {string} form the form of QK-Norm
 * @property {number} seed
 * @property {number | null} switchAt the step at which the first model gets QK-Norm too
 * @property {string} question
 */

// These two are the same in experiment.hpp.
export const totalSteps = 300, checkpointEvery = 10;
export const longestQuestion = 48;
export const learningRates =
    [0.001, 0.002, 0.003, 0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.3, 0.5, 1];

/** @type {Record<string, string>} */
export const forms = {
  'rms': 'RMSNorm on queries and keys, with a learned gain',
  'rms-fixed': 'RMSNorm on queries and keys, with no gain',
  'rms-full': 'One RMSNorm over all the heads together',
  'layernorm': 'LayerNorm on each head’s queries and keys',
  'layernorm-per-head': 'LayerNorm, with a gain for each head',
  'cosine': 'The cosine of query and key, times a temperature for each head',
  'l2': 'The cosine of query and key, times one learned number',
};

/** @type {Settings} */
export const defaults =
    {lr: 0.1, form: 'rms', seed: 0, switchAt: null, question: 'Ada wrote 48213. Ben typed'};

/**
 * @typedef {object} Field
 * @property {keyof Settings} key
 * @property {string} needs
 * @property {(text: string) => boolean} accepts
 * @property {(text: string) => string | number} read
 */

/** @type {Record<string, Field>} */
const fields = {
  'lr': {
    key: 'lr', read: Number, needs: 'a number from 0.001 to 1',
    accepts: (text) => Number(text) >= 0.001 && Number(text) <= 1,
  },
  'qk-norm': {
    key: 'form', read: String, needs: `one of ${Object.keys(forms).join(', ')}`,
    accepts: (text) => Object.hasOwn(forms, text),
  },
  'seed': {
    key: 'seed', read: Number, needs: 'a whole number from 0 to 999999',
    accepts: (text) => /^\d{1,6}$/.test(text),
  },
  'switch': {
    key: 'switchAt', read: Number, needs: `a multiple of ${checkpointEvery} below ${totalSteps}`,
    accepts: (text) =>
        /^\d+$/.test(text) && Number(text) % checkpointEvery === 0 && Number(text) < totalSteps,
  },
  'question': {
    key: 'question', read: String, needs: `1 to ${longestQuestion} characters on one line`,
    accepts: (text) => /^.+$/.test(text) && text.length <= longestQuestion,
  },
};

/**
 * @param {string} hash such as "#lr=0.01&seed=2"
 * @returns {{settings: Settings, problems: string[]}}
 */
export function fromAddress(hash) {
  const settings = {...defaults}, problems = [];
  for (const [name, text] of new URLSearchParams(hash.slice(1))) {
    if (!Object.hasOwn(fields, name)) {
      problems.push(`There is no setting “${name}”, so the page ignores it.`);
    } else if (!fields[name].accepts(text)) {
      problems.push(`The setting “${name}” must be ${fields[name].needs}, so the page ignores “${text}”.`);
    } else {
      Object.assign(settings, {[fields[name].key]: fields[name].read(text)});
    }
  }
  return {settings, problems};
}

/** @param {Settings} settings */
export function toAddress(settings) {
  const changed = Object.entries(fields).filter(([, {key}]) => settings[key] !== defaults[key]);
  return `#${new URLSearchParams(changed.map(([name, {key}]) => [name, String(settings[key])]))}`;
}

/**
 * The commands that train the same two models natively.
 * @param {Settings} settings
 */
export function toCommands({lr, form, seed, switchAt}) {
  const train = (/** @type {string} */ out, /** @type {string} */ flags) =>
      `./run train --out runs/${out} ${flags} --lr ${lr} --seed ${seed} --steps ${totalSteps} \\\n` +
      '  --stories copy --layers 1 --width 128 --heads 8 --mlp 64 --context 64 \\\n' +
      '  --batch 32 --schedule linear --warmup 50\n';
  const second = train('with', `--qk-norm ${form}`);
  if (switchAt === null) return train('without', '--qk-norm none') + second;
  if (switchAt === 0) return second;
  return train('without', `--qk-norm none --stop-after ${switchAt}`) +
      `./run train --out runs/switched --fork runs/without --qk-norm ${form}\n${second}`;
}
