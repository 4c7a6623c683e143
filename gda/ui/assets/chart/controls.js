// Sliders and their text inputs. Text is sent unparsed; Python parses it.

const THUMB_WIDTH = 16; // pixels

class Controls {
  dirtyInput = null; // The input whose text has not been sent.
  isTouching = false; // A touch or pen gesture is on a slider.

  constructor(chart) {
    this.chart = chart;
    const container = (this.container = chart.getPart("controls"));
    this.errorElement = Object.assign(document.createElement("p"), { className: "gda-error", role: "alert" });
    container.oninput = ({ target }) => {
      if (target.type !== "range") this.dirtyInput = target;
      else if (this.isTouching) target.value = target.committedValue;
      else chart.sendEdit(target.name, target.valueAsNumber);
    };
    container.onkeydown = (event) => {
      this.isTouching = false;
      if (event.target.type === "text") this.onKeyDown(event);
    };
    // A committed value is selected, so that typing replaces it.
    container.addEventListener("focusin", ({ target }) => target.type === "text" && target.select());
    container.onmousedown = (event) => {
      if (event.target.type !== "text" || event.target === this.dirtyInput) return;
      event.preventDefault(); // The browser would position the caret.
      event.target.focus();
      event.target.select();
    };
    container.addEventListener("focusout", () => this.commitInput());
    container.addEventListener("pointerdown", (event) => event.target.type === "range" && this.onPointerDown(event));
  }

  onKeyDown(event) {
    const { key, target } = event;
    if (key === "Enter") this.commitInput(), target.select();
    if (key === "Escape") (this.dirtyInput = null), this.renderValues(this.chart.scene);
    if (key !== "ArrowUp" && key !== "ArrowDown") return;
    event.preventDefault();
    const slider = target.previousSibling;
    key === "ArrowUp" ? slider.stepUp() : slider.stepDown();
    this.dirtyInput = null;
    this.chart.sendEdit(slider.name, Number((target.value = slider.value)));
    target.select();
  }

  commitInput() {
    const input = this.dirtyInput;
    if (!input) return;
    this.dirtyInput = null;
    this.chart.sendEdit(input.name, input.value);
    this.chart.channel.flushEdits();
  }

  // Browsers move the thumb on touch start, even if the touch becomes a scroll, so touches are tracked here instead.
  onPointerDown(event) {
    const slider = event.target;
    this.isTouching = event.pointerType !== "mouse";
    slider.committedValue = slider.value;
    const moveThumb = ({ clientX }) => {
      if (!this.isTouching) return;
      const { left, width } = slider.getBoundingClientRect();
      slider.value =
        Number(slider.min) + ((slider.max - slider.min) * (clientX - left - THUMB_WIDTH / 2)) / (width - THUMB_WIDTH);
      this.chart.sendEdit(slider.name, (slider.committedValue = slider.valueAsNumber));
    };
    this.chart.startGesture(slider, event, { drag: moveThumb, click: moveThumb });
  }

  renderValues({ controls, values, error }) {
    setHtml(this.container, controls);
    const { pressedElement, channel, sweep } = this.chart;
    // A playing sweep always has one.
    const pendingNames = new Set(sweep.isPlaying ? [] : channel.edits.map(([, name]) => name));
    let rejectedInput;
    for (const input of this.container.querySelectorAll("input")) {
      const value = String(values[input.name]);
      const isInUse = input === pressedElement || input === this.dirtyInput || pendingNames.has(input.name);
      const isOutdated = !isInUse && input.value !== value;
      if (isOutdated) input.value = input.committedValue = value;
      if (input.type !== "text") continue;
      if (isOutdated && input === document.activeElement) input.select();
      input.ariaValueNow = value;
      if (input.name === error?.name) rejectedInput = input;
    }
    if (!rejectedInput) return this.errorElement.remove();
    if (rejectedInput.parentNode.nextSibling === this.errorElement && this.errorElement.textContent === error.message) {
      return;
    }
    this.errorElement.textContent = error.message;
    rejectedInput.parentNode.after(this.errorElement);
    this.errorElement.scrollIntoView({ block: "nearest" });
  }
}
