// The message channel to Python. Each message repeats all unacknowledged edits, so any message may be dropped.

const MAX_IN_FLIGHT = 3;
const OVERLAP_MS = 60; // After this long without a response, the next message is sent anyway.
const CLICK_RESPONSE_MS = 1000; // The whole page does not rerun for this long after a click outside the chart.
const SLOW_MS = 600; // After this long without a response, the chart shows a busy state.
const RETRY_MS = 3000;

let lastId = Date.now(); // Edits and messages share one sequence of ids.

class Channel {
  edits = []; // [id, name, value, index of the lesson step in which it was made]
  inFlight = []; // Messages that have no response yet.
  partCache = new Map(); // Digest -> scene part that Python need not send again.
  acknowledgedId = 0;
  isSendDue = false; // Some change has not been sent yet.
  needsPageRerun = false;
  earliestPageRerunTime = 0;

  constructor(chart) {
    this.chart = chart;
  }

  get hasPendingEdits() {
    return this.edits.length > 0;
  }

  get isBusy() {
    return this.isSendDue || this.inFlight.length > 0;
  }

  sendEdit(name, value) {
    const { pressedElement, gestureScene, scene } = this.chart;
    const stepIndex = (pressedElement ? gestureScene : scene).step_index;
    const isSuperseded = (edit) => edit[1] === name && edit[3] === stepIndex;
    this.edits = [...this.edits.filter((edit) => !isSuperseded(edit)), [++lastId, name, value, stepIndex]];
    this.needsPageRerun = true;
    this.requestScene();
  }

  requestScene() {
    this.isSendDue = true;
    this.scheduleNextSend();
  }

  // Sends without delay, so that the edits arrive before the user's next action.
  flushEdits() {
    if (this.isSendDue) this.sendMessage();
  }

  // A message sent before the response to a click has the previous URL query, which could revert the click.
  postponePageRerun() {
    if (!this.needsPageRerun) return;
    this.earliestPageRerunTime = performance.now() + CLICK_RESPONSE_MS;
    this.scheduleNextSend();
  }

  // Sends a due message, a retry or the final message of a gesture, or sets a timer to do so.
  scheduleNextSend() {
    const { root, pressedElement, sweep, scene } = this.chart;
    clearTimeout(this.timer);
    if (!root.isConnected) return;
    const scheduleAction = (delay, action) => (this.timer = setTimeout(action, delay));
    const getAge = (message) => (message ? performance.now() - message.sentAt : 0);
    const [oldest, newest] = [this.inFlight[0], this.inFlight.at(-1)];
    root.classList.toggle("gda-waiting", getAge(oldest) > SLOW_MS && !oldest.isFinal);
    root.ariaBusy = !sweep.isPlaying && (this.isBusy || (this.needsPageRerun && !pressedElement));
    if (this.isSendDue && this.inFlight.length < MAX_IN_FLIGHT) {
      if (newest && getAge(newest) < OVERLAP_MS) scheduleAction(OVERLAP_MS - getAge(newest), () => this.sendMessage());
      else this.sendMessage();
    } else if (getAge(newest) > RETRY_MS && document.querySelector('[data-test-script-state="running"]') === null) {
      this.inFlight = [oldest];
      this.sendMessage();
      setTimeout(gdaRerun, 100); // A new session ignores this chart until the whole page has run.
    } else if (newest) scheduleAction(SLOW_MS / 2, () => this.scheduleNextSend());
    else if (this.needsPageRerun && !pressedElement && !sweep.isMoving) {
      const delay = Math.max(scene.page_rerun_delay, this.earliestPageRerunTime - performance.now());
      scheduleAction(delay, () => this.sendMessage(true));
    }
  }

  sendMessage(isFinal = false) {
    const { viewport, scene } = this.chart;
    const id = ++lastId;
    this.inFlight.push({ id, isFinal, sentAt: performance.now() });
    this.isSendDue = false;
    this.needsPageRerun &&= !isFinal;
    this.chart.postMessage({
      id,
      edits: this.edits,
      viewport,
      zoom_key: scene?.zoom_key ?? "",
      cached_digests: scene?.digests ?? [],
      is_final: isFinal,
    });
    this.scheduleNextSend();
  }

  // Fills in the parts that Python omitted. Returns false if one is not in the cache.
  restoreCachedParts(scene) {
    const slots = [[scene, "controls"], [scene, "lead"], [scene, "readout"]];
    for (const panel of scene.panels) slots.push([panel, "layout"], ...panel.traces.map((_, i) => [panel.traces, i]));
    slots.forEach(([container, name], i) => {
      const digest = scene.digests[i];
      container[name] = this.partCache.get(digest)?.part ?? container[name];
      if (container[name] !== null) this.partCache.set(digest, { part: container[name], lastUsedId: lastId });
    });
    // Python can omit only parts that were listed in the last acknowledged message or a later one.
    for (const digest of this.chart.scene?.digests ?? []) this.partCache.get(digest).lastUsedId = lastId;
    for (const [digest, { lastUsedId }] of this.partCache) if (lastUsedId < scene.ack) this.partCache.delete(digest);
    return slots.every(([container, name]) => container[name] !== null);
  }

  // Returns whether `scene` is complete and can be rendered.
  receiveScene(scene) {
    const isComplete = this.restoreCachedParts(scene);
    const isNewSession = scene.ack < this.acknowledgedId;
    this.acknowledgedId = scene.ack;
    this.edits = this.edits.filter(([editId]) => editId > scene.ack);
    this.inFlight = isNewSession ? [] : this.inFlight.filter(({ id }) => id > scene.ack);
    this.isSendDue ||= !isComplete || isNewSession;
    return isComplete;
  }
}
