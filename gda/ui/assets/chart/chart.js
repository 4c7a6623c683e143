// The live chart. Renders the scenes that Python sends and reports the user's edits; it computes no statistics.
// The files in this directory are concatenated into one script, after plotly.js.

const CHART_HTML = `
<div class="gda-chart">
  <div class="gda-main">
    <div class="gda-panels"></div>
    <p class="gda-touch-hint">To move a handle, press and hold it, then drag.</p>
    <div class="gda-sweep" hidden><button></button><span></span></div>
    <p class="gda-sentence" role="status"></p>
  </div>
  <div class="gda-side">
    <div class="gda-lead"></div>
    <div class="gda-controls"></div>
    <div class="gda-outcome" aria-live="polite"></div>
    <div class="gda-actions" hidden>
      <button class="gda-copy">Copy link</button><button class="gda-reset">Reset</button>
      <input class="gda-link" aria-label="The link, to copy" readonly hidden />
    </div>
  </div>
  <div class="gda-readout"></div>
</div>`;

window.gdaRenderChart = ({ data, parentElement, setStateValue }) => {
  const frame = parentElement.querySelector(".gda-frame");
  if (!frame) return; // The page was left while this script loaded.
  frame.chart ??= new LiveChart(frame);
  frame.chart.postMessage = (message) => setStateValue("message", message);
  frame.chart.receiveScene(JSON.parse(new TextDecoder().decode(data)));
};

class LiveChart {
  panels = [];
  viewport = null; // The zoomed [x, y] ranges, or null if not zoomed.
  pressedElement = null; // The element on which the current gesture started.

  constructor(frame) {
    frame.innerHTML = CHART_HTML;
    this.root = frame.firstElementChild;
    this.getPart = (name) => this.root.querySelector(`.gda-${name}`);
    this.channel = new Channel(this);
    this.controls = new Controls(this);
    this.sweep = new Sweep(this);
    this.getPart("reset").onclick = () => this.sendEdit("reset", 1);
    this.getPart("copy").onclick = () => this.copyLink();
    this.root.addEventListener("click", ({ target }) => {
      const button = target.closest("button[name]");
      if (button) this.sendEdit(button.name, Number(button.value));
    });
    this.root.addEventListener("focusout", () => this.channel.flushEdits());
  }

  sendEdit(name, value) {
    this.sweep.stopPlayback();
    this.channel.sendEdit(name, value);
  }

  startGesture(element, downEvent, gesture) {
    this.pressedElement = element;
    this.gestureScene = this.scene;
    const end = () => {
      this.pressedElement = null;
      this.channel.flushEdits();
      this.channel.scheduleNextSend();
      this.renderScene();
    };
    trackGesture(downEvent, { ...gesture, end });
  }

  setViewport(viewport) {
    this.viewport = viewport;
    this.channel.requestScene();
    this.renderScene();
  }

  receiveScene(scene) {
    if (this.channel.receiveScene(scene)) {
      if (scene.step_index !== this.scene?.step_index) {
        this.controls.commitInput();
        this.sweep.stopPlayback();
      }
      if (scene.zoom_key !== this.scene?.zoom_key) {
        this.viewport = null;
        this.panels.forEach((panel) => panel.resetZoom());
      }
      this.scene = scene;
      this.sweep.receiveScene(scene);
    }
    this.channel.scheduleNextSend();
    if (this.scene) this.renderScene();
  }

  async renderScene() {
    this.isStale = true;
    if (this.isRendering) return;
    this.isRendering = true;
    // Streamlit sends messages on a timer. Yield to it, so that Python computes the next scene during this render.
    if (this.channel.isBusy) await new Promise((resolve) => setTimeout(resolve));
    try {
      while (this.isStale && this.root.isConnected) {
        const { scene } = this;
        this.isStale = false;
        if (!this.pressedElement) this.theme = getTheme(this.root);
        this.renderTextAndControls(scene);
        this.panels.splice(scene.panels.length).forEach((panel) => panel.removePanel());
        scene.panels.forEach((_, i) => (this.panels[i] ??= new Panel(this)));
        await Promise.all(scene.panels.map((config, i) => this.panels[i].renderPanel(config, this.theme)));
        this.revealNewFinding(scene);
        this.root.dispatchEvent(new CustomEvent("gda-drawn", { bubbles: true }));
      }
    } finally {
      this.isRendering = false;
    }
  }

  renderTextAndControls(scene) {
    this.root.classList.toggle("gda-guided", Boolean(scene.lead));
    this.root.classList.toggle("gda-bare", !scene.controls && !scene.lead);
    this.getPart("actions").hidden = scene.link === null;
    this.getPart("copy").disabled = !scene.link;
    this.getPart("link").hidden ||= scene.link !== this.copiedLink;
    this.getPart("sentence").textContent = scene.sentence;
    for (const name of ["lead", "outcome", "readout"]) setHtml(this.getPart(name), scene[name]);
    this.controls.renderValues(scene);
  }

  // Scrolls to a finding that an edit has produced, once the gesture has ended.
  revealNewFinding({ step_index: stepIndex }) {
    const finding = this.getPart("finding");
    if (finding && this.pressedElement) return;
    if (this.unfinishedStepIndex === stepIndex) finding?.scrollIntoView({ block: "nearest" });
    this.unfinishedStepIndex = finding ? NaN : stepIndex;
  }

  async copyLink() {
    const [button, linkInput] = [this.getPart("copy"), this.getPart("link")];
    this.sweep.stopPlayback();
    while (this.channel.hasPendingEdits && this.root.isConnected) await new Promise(requestAnimationFrame);
    this.copiedLink = this.scene.link;
    // Only this frame knows its own URL. Community Cloud serves the app in an iframe under "/~/+".
    linkInput.value =
      location.origin + location.pathname.replace(/^\/~\/\+/, "") + new URL(this.copiedLink, location).search;
    try {
      await navigator.clipboard.writeText(linkInput.value);
    } catch {
      // The Clipboard API is denied on plain HTTP and in cross-origin frames, which can still copy a selection.
      linkInput.hidden = false;
      linkInput.select();
      if (!document.execCommand("copy")) return;
    }
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy link"), 1500);
  }
}
