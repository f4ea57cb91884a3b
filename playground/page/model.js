// The page's side of one worker.

/** @typedef {import('./worker.js').Measured} Measured */
/** @typedef {import('./worker.js').Look} Look */

export class Model {
  /** @type {Measured[]} one for each step so far */
  history = [];
  /** @type {Measured[]} the history before the model went back to get QK-Norm */
  abandoned = [];
  /** @type {number | null} */
  switchedAt = null;

  #worker = new Worker(new URL('worker.js', import.meta.url), {type: 'module'});
  /** @type {((look: Look) => void)[]} */
  #waiting = [];

  /**
   * @param {() => void} onProgress
   * @param {(reason: string) => void} onFailure
   */
  constructor(onProgress, onFailure) {
    this.#worker.onerror = (event) => onFailure(event.message ?? 'its worker did not load');
    /** @param {MessageEvent<import('./worker.js').Reply>} event */
    this.#worker.onmessage = ({data: reply}) => {
      if (reply.type === 'failed') return onFailure(reply.reason);
      if (reply.type === 'looked') return this.#waiting.shift()?.(reply.look);
      if (reply.type === 'stepped') this.history.push(reply.measured);
      if (reply.type === 'switched') {
        if (this.switchedAt === null) this.abandoned = this.history;
        this.history = this.history.slice(0, reply.step);
        this.switchedAt = reply.step;
      }
      onProgress();
    };
  }

  /** @param {import('./worker.js').Request} request */
  send(request) { this.#worker.postMessage(request); }

  /**
   * @param {number} step
   * @param {import('./question.js').Question} question
   * @returns {Promise<Look>}
   */
  look(step, {bytes, expected}) {
    this.send({type: 'look', step, question: bytes, expected});
    return new Promise((resolve) => this.#waiting.push(resolve));
  }

  stop() {
    this.#worker.onmessage = this.#worker.onerror = null;
    this.#worker.terminate();
  }
}
