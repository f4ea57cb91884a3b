// One run of the experiment: the two models, and the moment that the visitor is looking at.
import {Model} from './model.js';
import {parseQuestion} from './question.js';
import {checkpointEvery, totalSteps} from './settings.js';

/**
 * @typedef {object} View What both models do at one checkpoint.
 * @property {number} step
 * @property {import('./question.js').Question} question
 * @property {import('./worker.js').Look[]} looks
 */

export class Run {
  /** @type {number | null} the checkpoint on show while the run is paused */
  pausedAt = null;
  /** @type {View | null} */
  view = null;

  #onChange;
  #isLooking = false;
  #lookedFor = '';
  #progress = '';

  /**
   * @param {import('./settings.js').Settings} settings
   * @param {() => void} onChange
   * @param {(reason: string) => void} onFailure
   */
  constructor(settings, onChange, onFailure) {
    this.settings = settings;
    this.#onChange = onChange;
    this.models = ['none', settings.form].map((form) => {
      const model = new Model(() => this.#noteProgress(), onFailure);
      model.send({type: 'start', form, lr: settings.lr, seed: settings.seed});
      return model;
    });
    if (settings.switchAt === null) this.play();
    else this.switchOn(settings.switchAt);
  }

  get reached() { return Math.min(...this.models.map((model) => model.history.length)); }
  get step() { return Math.min(this.pausedAt ?? totalSteps, this.reached); }
  get checkpoint() { return this.step - this.step % checkpointEvery; }
  get isTraining() { return this.pausedAt === null && this.reached < totalSteps; }

  play() { this.#setPause(null); }

  /** @param {number} step */
  pauseAt(step) { this.#setPause(Math.min(step, this.reached - this.reached % checkpointEvery)); }

  /**
   * Gives the first model QK-Norm from this step on. If it is past the step, it goes back.
   * @param {number} step
   */
  switchOn(step) {
    this.settings.switchAt = step;
    this.models[0].send({type: 'switch', form: this.settings.form, step});
    this.play();
  }

  /** @param {string} question */
  ask(question) {
    this.settings.question = question;
    this.#refresh();
  }

  stop() { for (const model of this.models) model.stop(); }

  /** @param {number | null} step */
  #setPause(step) {
    this.pausedAt = step;
    for (const model of this.models) model.send({type: 'play', playing: step === null});
    this.#refresh();
  }

  // Drawing takes time from training, so the page waits until both models have taken a step.
  #noteProgress() {
    const before = this.#progress;
    this.#progress = `${this.reached} ${this.models[0].switchedAt}`;
    if (this.#progress !== before) this.#refresh();
  }

  // Only one request is under way at a time, so dragging a slider cannot build up a queue.
  async #refresh() {
    this.#onChange();
    const step = this.checkpoint;
    const wanted = JSON.stringify([step, this.settings.question, this.models[0].switchedAt]);
    if (this.#isLooking || wanted === this.#lookedFor) return;
    this.#isLooking = true;
    const question = parseQuestion(this.settings.question);
    const looks = await Promise.all(this.models.map((model) => model.look(step, question)));
    this.view = {step, question, looks};
    this.#lookedFor = wanted;
    this.#isLooking = false;
    this.#refresh();
  }
}
