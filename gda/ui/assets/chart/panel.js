// One Plotly figure, with its handles and its toolbar.

const ICONS = {
  point: "M3 3l7 18 3-8 8-3z",
  SVG: "M10 3h4v8h4l-6 7-6-7h4zM4 19h16v2H4z",
  PNG: "M3 4h18v16H3zM5 18h14l-5-7-3 4-2-2z",
};

// By trace type, the attributes that `Panel.updateTraces` can change.
const DATA_KEYS = { scatter: ["x", "y", "text"], heatmap: ["z", "text"] };

const styleCache = new WeakMap();

// Serializes the attributes of `trace` that are not in `DATA_KEYS`.
function serializeStyle(trace) {
  const isStyle = ([key]) => !DATA_KEYS[trace.type]?.includes(key);
  if (!styleCache.has(trace)) styleCache.set(trace, JSON.stringify(Object.entries(trace).filter(isStyle)));
  return styleCache.get(trace);
}

class Panel {
  handles = new Map();

  constructor(chart) {
    this.chart = chart;
    this.container = appendElement(chart.getPart("panels"), "gda-panel");
    this.plot = appendElement(this.container, "gda-plot");
    this.container.role = "figure";
    this.container.addEventListener("pointerdown", (event) => this.onPointerDown(event), true);
    this.observer = new ResizeObserver(() => {
      const { _fullLayout: fullLayout, offsetWidth: width, offsetHeight: height } = this.plot;
      this.container.style.setProperty("--width", `${width}px`);
      if (!this.container.isConnected) this.removePanel();
      else if (fullLayout && width && Math.hypot(width - fullLayout.width, height - fullLayout.height) > 2) {
        Plotly.Plots.resize(this.plot);
      }
    });
    this.observer.observe(this.container);
  }

  removePanel() {
    this.observer.disconnect();
    Plotly.purge(this.plot);
    this.container.remove();
  }

  // Makes the next render restore the default ranges and drag mode.
  resetZoom() {
    this.layoutKey = this.dragmode = null;
  }

  async renderPanel(config, theme) {
    const { pressedElement, viewport } = this.chart;
    const layout = pressedElement && this.layout ? this.layout : config.layout; // The axes are frozen during a gesture.
    const layoutKey =
      JSON.stringify([layout, theme, config.height, config.is_zoom_linked && viewport]) + config.traces.map(serializeStyle);
    const changedIndices = [...config.traces.keys()].filter((i) => config.traces[i] !== this.config?.traces[i]);
    const hasLayoutChanged = layoutKey !== this.layoutKey;
    Object.assign(this, { config, layout, layoutKey });
    if (hasLayoutChanged || (changedIndices.length && !layout.xaxis.range)) await this.renderPlot(theme);
    else if (changedIndices.length) this.updateTraces(changedIndices);
    this.positionHandles();
  }

  // Replaces the data of some traces. Plotly.animate would also recompute all the others, at ten times the cost.
  updateTraces(changedIndices) {
    const { plot, config } = this;
    for (const i of changedIndices) {
      const { x, y, z, text } = config.traces[i];
      Object.assign(plot.data[i], { x, y, z, text });
      const trace = Object.assign(plot._fullData[i], { x, y, z, text: text ?? "", _length: z ? null : x.length });
      plot.calcdata[i] = trace._module.calc(plot, trace);
      Object.assign(plot.calcdata[i][0], { trace, t: {} });
    }
    // Plotly clears any omitted layer. A changed trace is preferred, so that no other one is redrawn or reordered.
    const getLayerKey = (i) => `${config.traces[i].type} ${config.traces[i].yaxis}`;
    const indexPerLayer = new Map([...config.traces.keys(), ...changedIndices].map((i) => [getLayerKey(i), i])).values();
    plot._fullLayout._basePlotModules[0].plot(plot, [...changedIndices, ...indexPerLayer], { duration: 0 });
    // Restore the z-order: Plotly has made the redrawn traces adjacent, so regions could cover markers.
    const getIndex = (node) => node.__data__[0].trace.index;
    for (const layer of plot.querySelectorAll(".scatterlayer")) {
      const sorted = [...layer.children].sort((a, b) => getIndex(a) - getIndex(b));
      sorted.forEach((node, i) => layer.children[i] === node || layer.insertBefore(node, layer.children[i]));
    }
  }

  async renderPlot({ textColor, backgroundColor, font, size }) {
    const { config, chart, plot } = this;
    const isFirstRender = !plot.layout;
    const layout = structuredClone(this.layout);
    const dragmode =
      this.dragmode ?? (config.is_zoom_linked || matchMedia("(pointer: coarse)").matches ? false : "zoom");
    Object.assign(layout, { dragmode, paper_bgcolor: backgroundColor, colorway: [textColor], autosize: true });
    Object.assign(layout.font, { color: textColor, family: font, size });
    layout.modebar = { bgcolor: "rgba(0,0,0,0)", color: "rgba(128,128,128,0.7)", activecolor: textColor };
    if (config.is_zoom_linked && chart.viewport) layout.xaxis.range = [...chart.viewport[0]];
    if (config.is_zoom_linked && chart.viewport && !layout.yaxis.fixedrange) layout.yaxis.range = [...chart.viewport[1]];
    this.container.ariaLabel = config.description;
    this.container.style.setProperty("--height", config.height);
    if (isFirstRender) this.container.style.setProperty("--width", `${this.container.offsetWidth}px`);
    const getExtent = ({ range }) => range[1] - range[0];
    if (layout.yaxis.scaleanchor) {
      this.container.style.setProperty("--aspect", getExtent(this.layout.yaxis) / getExtent(this.layout.xaxis));
    } else this.container.style.removeProperty("--aspect");
    const plotOptions =
      { modeBarButtons: this.buildToolbarButtons(), displayModeBar: true, displaylogo: false, showTips: false };
    await Plotly.react(plot, config.traces.map((trace) => ({ ...trace })), layout, { ...plotOptions, doubleClick: false });
    if (!isFirstRender) return;
    plot.on("plotly_afterplot", () => this.positionHandles());
    plot.on("plotly_relayout", (change) => {
      if ("dragmode" in change) this.dragmode = change.dragmode;
      const isZoomed = Object.keys(change).some((key) => key.includes("range"));
      if (isZoomed && this.config.is_zoom_linked) {
        chart.setViewport([[...plot.layout.xaxis.range], [...plot.layout.yaxis.range]]);
      }
    });
  }

  buildToolbarButtons() {
    const buildButton = (name, icon, click, options) => ({ name, title: name, icon, click, ...options });
    const buildIcon = (name) => ({ width: 24, height: 24, path: ICONS[name] });
    const makeDownloadHandler = (format) => () =>
      Plotly.downloadImage(this.plot, {
        format: format.toLowerCase(),
        filename: this.config.description,
        scale: format === "PNG" ? 3 : 1,
      });
    const resetView = () => {
      for (const panel of this.chart.panels) {
        if (panel === this || (panel.config.is_zoom_linked && this.config.is_zoom_linked)) panel.resetZoom();
      }
      this.config.is_zoom_linked ? this.chart.setViewport(null) : this.chart.renderScene();
    };
    const enablePointMode = () => Plotly.relayout(this.plot, { dragmode: false });
    const tools = [
      buildButton("Place the point", buildIcon("point"), enablePointMode, { attr: "dragmode", val: false }),
      "zoom2d",
      "pan2d",
    ];
    return [
      [
        ...(this.config.is_zoom_linked ? [...tools, "zoomIn2d", "zoomOut2d"] : []),
        buildButton("Reset the view", Plotly.Icons.home, resetView),
        ...["SVG", "PNG"].map((format) =>
          buildButton(`Download as ${format}`, buildIcon(format), makeDownloadHandler(format)),
        ),
      ],
    ];
  }

  positionHandles() {
    const axes = this.plot._fullLayout;
    if (!axes) return;
    const configsByName = new Map(this.config.handles.map((config) => [config.name, config]));
    for (const [name, handle] of this.handles) if (!configsByName.has(name)) this.handles.delete(name) && handle.remove();
    for (const [name, config] of configsByName) {
      if (!this.handles.has(name)) this.handles.set(name, appendElement(this.container, `gda-handle gda-${config.role}`));
      const handle = Object.assign(this.handles.get(name), { config, title: config.title });
      const [xaxis, yaxis] = [axes.xaxis, axes[config.yaxis]];
      const [x, y] = [xaxis.l2p(config.x), yaxis.l2p(config.y)];
      const followsPointer =
        !config.is_constrained && handle === this.movedHandle &&
        (handle === this.chart.pressedElement || this.chart.channel.hasPendingEdits);
      handle.dataset.name = name;
      handle.style.color = config.color;
      handle.hidden = !followsPointer && !(x > -1 && x < xaxis._length + 1 && y > -1 && y < yaxis._length + 1);
      if (!followsPointer) handle.style.left = `${xaxis._offset + x}px`;
      if (!followsPointer || config.is_horizontal) handle.style.top = `${yaxis._offset + y}px`;
    }
  }

  onPointerDown(event) {
    const targetHandle = event.target.closest(".gda-handle");
    const isOnPlot = event.target.closest(".nsewdrag") && !this.plot.layout.dragmode;
    const handle = targetHandle ?? (isOnPlot && this.handles.get("point"));
    if (!handle || event.button || this.chart.pressedElement) return;
    document.activeElement.blur(); // Commits a number that was being typed.
    event.preventDefault();
    event.stopPropagation();
    const { xaxis, yaxis } = this.plot._fullLayout;
    const followPointer = ({ clientX, clientY }) => {
      const { left, top } = this.container.getBoundingClientRect();
      const x = Math.min(Math.max(clientX - left - xaxis._offset, 0), xaxis._length);
      const y = Math.min(Math.max(clientY - top - yaxis._offset, 0), yaxis._length);
      if (!handle.config.is_constrained) handle.style.left = `${xaxis._offset + x}px`;
      if (!handle.config.is_constrained && !handle.config.is_horizontal) handle.style.top = `${yaxis._offset + y}px`;
      this.movedHandle = handle;
      return [xaxis.p2l(x), yaxis.p2l(y)];
    };
    const drag = (moveEvent) => this.chart.sendEdit(handle.config.name, followPointer(moveEvent));
    const click = () => {
      if (!this.handles.has("point")) return;
      const [x, y] = [xaxis, yaxis].map((axis) => Math.abs(axis.p2l(1) - axis.p2l(0)));
      this.chart.sendEdit("click", [...followPointer(event), x, y]);
    };
    const isFreeHandle = targetHandle && !handle.config.is_horizontal;
    this.movedHandle = null;
    const maxSlope = isFreeHandle ? 2 : 1;
    this.chart.startGesture(handle, event, { drag, click, maxSlope, allowsLongPress: Boolean(targetHandle) });
  }
}
