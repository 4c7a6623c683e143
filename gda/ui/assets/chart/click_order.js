// Queues a click outside the charts while Streamlit would lose it, and then replays it. That is the case while:
// - a chart has pending edits: both would be sent in one message, which reruns only the chart's fragment;
// - a chart's page rerun is in flight: its response resets or replaces a widget whose new value has not been sent;
// - the previous click has not been sent: two clicks of one button would be merged.

const MAX_CLICK_DELAY_MS = 4000; // A click may open a file dialog for about five seconds.
const CONTROL_SELECTOR = "button, a, label";

const clickQueue = [];
let gestureId = 0; // Incremented by each pointer or key press.
let unsentClick = null;
let isReplayingClick = false;

const listCharts = () => [...document.querySelectorAll(".gda-frame")].flatMap((frame) => frame.chart ?? []);

function isChartBusy({ channel, sweep }) {
  return !sweep.isPlaying && (channel.hasPendingEdits || channel.inFlight.some(({ isFinal }) => isFinal));
}

function onControlClick(event) {
  const control = event.target.closest?.(CONTROL_SELECTOR);
  if (!control || control.closest(".gda-chart")) return;
  for (const { controls, channel } of listCharts()) {
    controls.commitInput(); // A tap or a shortcut need not move the focus.
    channel.postponePageRerun();
  }
  // One gesture can cause two clicks: a label clicks its input, and a Streamlit control clicks itself after a timeout.
  if (!isReplayingClick && unsentClick?.gestureId === gestureId) return;
  const canSend = !clickQueue.length && !unsentClick && !listCharts().some(isChartBusy);
  if (isReplayingClick || canSend) return trackUnsentClick();
  event.preventDefault();
  event.stopImmediatePropagation();
  if (clickQueue.some((click) => click.control === control && click.gestureId === gestureId)) return;
  const [index, deadline] = [listMatchingControls(control).indexOf(control), performance.now() + MAX_CLICK_DELAY_MS];
  const { altKey, ctrlKey, metaKey, shiftKey } = event;
  const replayEvent = new MouseEvent("click", { bubbles: true, cancelable: true, altKey, ctrlKey, metaKey, shiftKey });
  if (clickQueue.push({ control, index, gestureId, deadline, replayEvent }) === 1) replayClicks();
}

// Streamlit's click handler sets a zero timeout to send the message. The inner timeout here expires after it.
function trackUnsentClick() {
  unsentClick = { gestureId: isReplayingClick ? null : gestureId };
  setTimeout(() => setTimeout(() => (unsentClick = null)));
}

// Lists the controls in the document that have the tag and text of `control`, which may be detached.
function listMatchingControls({ localName, textContent }) {
  return [...document.querySelectorAll(localName)].filter((other) => other.textContent === textContent);
}

async function replayClicks() {
  while (clickQueue.length) {
    await new Promise((resolve) => setTimeout(resolve, 10));
    const [{ control, index, deadline, replayEvent }] = clickQueue;
    if (unsentClick || (listCharts().some(isChartBusy) && performance.now() < deadline)) continue;
    isReplayingClick = true;
    (control.isConnected ? control : listMatchingControls(control)[index])?.dispatchEvent(replayEvent);
    isReplayingClick = false;
    clickQueue.shift();
  }
}

addEventListener("click", onControlClick, true);
for (const type of ["pointerdown", "keydown"]) addEventListener(type, () => gestureId++, true);
