// Drives a headless Chromium through its DevTools protocol, over a pipe.
import {spawn} from 'node:child_process';
import {once} from 'node:events';

export class Chromium {
  #process; #session; #nextId = 0; #replies = new Map(); #listeners = [];

  static async start(profileFolder) {
    const browser = new Chromium();
    browser.#launch(profileFolder);
    const {targetId} = await browser.send('Target.createTarget', {url: 'about:blank'});
    const {sessionId} = await browser.send('Target.attachToTarget', {targetId, flatten: true});
    browser.#session = sessionId;
    for (const domain of ['Page', 'Runtime', 'Network', 'Log'])
      await browser.send(`${domain}.enable`);
    return browser;
  }

  #launch(profileFolder) {
    const flags = [
      '--headless', '--remote-debugging-pipe', `--user-data-dir=${profileFolder}`, '--disable-gpu',
      '--disable-dev-shm-usage', '--no-first-run', '--disable-background-networking',
      '--disable-component-update', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
      ...(process.getuid() === 0 ? ['--no-sandbox'] : []),  // it will not start as root otherwise
    ];
    this.#process = spawn(process.env.CHROMIUM ?? 'chromium', flags,
                          {stdio: ['ignore', 'ignore', 'ignore', 'pipe', 'pipe']});
    let unfinished = '';
    this.#process.stdio[4].setEncoding('utf8').on('data', (chunk) => {
      const messages = (unfinished + chunk).split('\0');
      unfinished = messages.pop();
      for (const message of messages) this.#receive(JSON.parse(message));
    });
  }

  #receive({id, error, result, method, params}) {
    if (id === undefined) {
      for (const listener of this.#listeners) listener(method, params);
    } else {
      const {resolve, reject} = this.#replies.get(id);
      error ? reject(new Error(error.message)) : resolve(result);
    }
  }

  send(method, params = {}) {
    const id = ++this.#nextId;
    const sessionId = method.startsWith('Browser.') ? undefined : this.#session;
    this.#process.stdio[3].write(JSON.stringify({id, method, params, sessionId}) + '\0');
    return new Promise((resolve, reject) => this.#replies.set(id, {resolve, reject}));
  }

  on(wanted, listener) {
    this.#listeners.push((method, params) => method === wanted && listener(params));
  }

  next(wanted, matches = () => true) {
    return new Promise((resolve) => this.on(wanted, (event) => matches(event) && resolve(event)));
  }

  async open(url) {
    await Promise.all([this.next('Page.loadEventFired'), this.send('Page.navigate', {url})]);
  }

  // Runs a function in the page, and returns its result.
  async call(inPage, ...values) {
    const {result, exceptionDetails} = await this.send('Runtime.evaluate', {
      expression: `(${inPage})(...${JSON.stringify(values)})`, returnByValue: true,
      awaitPromise: true,
    });
    if (exceptionDetails) throw new Error(exceptionDetails.exception.description);
    return result.value;
  }

  async emulate({width, height = 900, theme}) {
    await this.send('Emulation.setDeviceMetricsOverride',
                    {width, height, deviceScaleFactor: 1, mobile: false});
    await this.send('Emulation.setEmulatedMedia',
                    {features: [{name: 'prefers-color-scheme', value: theme}]});
  }

  // Moves the real pointer to a place in an element, given as fractions of its width and height.
  async hover(selector, across = 0.5, down = 0.5) {
    const box = await this.call(async (selector) => {
      const element = document.querySelector(selector);
      element.scrollIntoView({block: 'center'});
      await new Promise(requestAnimationFrame);
      return element.getBoundingClientRect().toJSON();
    }, selector);
    const place = {x: box.x + across * box.width, y: box.y + down * box.height};
    await this.send('Input.dispatchMouseEvent', {type: 'mouseMoved', ...place});
    return place;
  }

  async click(selector) {
    const place = await this.hover(selector);
    for (const type of ['mousePressed', 'mouseReleased'])
      await this.send('Input.dispatchMouseEvent', {type, ...place, button: 'left', clickCount: 1});
  }

  // Presses a key, such as 'Tab' with the code 9.
  async press(key, windowsVirtualKeyCode) {
    const text = key === 'Enter' ? '\r' : undefined;
    for (const type of ['keyDown', 'keyUp'])
      await this.send('Input.dispatchKeyEvent', {type, key, text, windowsVirtualKeyCode});
  }

  async close() {
    this.send('Browser.close');
    await once(this.#process, 'exit');
  }
}
