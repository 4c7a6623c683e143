// The Play button: animates a slider up through `config.values` and back.

const VALUES_PER_SECOND = 10;
const PAUSE_MS = 2000;
const TICK_MS = 15;

class Sweep {
  isPlaying = false;

  constructor(chart) {
    this.chart = chart;
    this.container = chart.getPart("sweep");
    [this.button, this.label] = this.container.children;
    this.button.onclick = () => (this.isPlaying ? this.stopPlayback() : this.startPlayback());
  }

  get isMoving() {
    return this.isPlaying && !this.isPaused;
  }

  receiveScene({ sweep }) {
    if (sweep?.key !== this.config?.key) this.stopPlayback();
    this.config = sweep;
    this.container.hidden = !sweep;
    setHtml(this.button, this.isPlaying ? "❚❚ Pause" : "▶ Play");
    this.label.textContent = sweep?.label ?? "";
  }

  startPlayback() {
    const { values, value } = this.config;
    // A fractional index into `values`.
    this.position = Math.max(values.findLastIndex((candidate) => candidate <= value), 0);
    Object.assign(this, { isPlaying: true, isPaused: false, direction: this.position < values.length - 1 ? 1 : -1 });
    setHtml(this.button, "❚❚ Pause");
    this.lastStepTime = performance.now() - TICK_MS;
    this.onTick();
  }

  stopPlayback() {
    if (!this.isPlaying) return;
    this.isPlaying = false;
    clearTimeout(this.timer);
    setHtml(this.button, "▶ Play");
    this.chart.channel.scheduleNextSend();
  }

  onTick() {
    if (!this.container.isConnected) return;
    const { channel } = this.chart;
    const now = performance.now();
    const isWaiting =
      this.isPaused ? channel.hasPendingEdits || now - this.pauseStartTime < PAUSE_MS : channel.isSendDue;
    if (channel.hasPendingEdits) this.pauseStartTime = now;
    const elapsed = this.isPaused ? TICK_MS : Math.min(now - this.lastStepTime, 300);
    if (!isWaiting && !document.hidden) this.movePosition(elapsed, now);
    this.timer = setTimeout(() => this.onTick(), TICK_MS);
  }

  movePosition(milliseconds, now) {
    const { name, values, pauses } = this.config;
    const [from, lastIndex] = [this.position, values.length - 1];
    const to = from + (this.direction * milliseconds * VALUES_PER_SECOND) / 1000;
    const stops = [0, lastIndex, ...pauses.map((pause) => values.indexOf(pause))];
    const passed = stops.filter((index) => index >= 0 && index !== from && (index - from) * (index - to) <= 0);
    this.position = passed.sort((a, b) => this.direction * (a - b))[0] ?? to;
    if (this.position === 0 || this.position === lastIndex) this.direction = this.position ? -1 : 1;
    const [below, above] = [values[Math.floor(this.position)], values[Math.ceil(this.position)]];
    Object.assign(this, { isPaused: pauses.includes(values[this.position]), lastStepTime: now, pauseStartTime: now });
    const interpolated = Number((below + (above - below) * (this.position % 1)).toPrecision(3));
    this.chart.channel.sendEdit(name, values[this.position] ?? Math.min(Math.max(interpolated, below), above));
  }
}
