// A lesson's keyboard and presentation-remote shortcuts, its focus and scroll position, and its history entries.

const BUTTON_BY_KEY = { PageUp: "back", ArrowLeft: "back", PageDown: "next", ArrowRight: "next" };

const getStepBar = () => document.querySelector(".st-key-gda-steps");
const getMain = () => document.querySelector('[data-testid="stMain"]');

export default function ({ data }) {
  const previous = window.gdaLesson;
  window.gdaLesson = data;
  // On the document, so that click_order.js has seen the key press before it sees the click.
  if (!previous) document.addEventListener("keydown", onKeyDown, true), mergeHistoryEntries();
  if (data.name !== previous?.name || data.step_index !== previous.step_index) {
    getMain().scrollTo({ top: 0 });
    if (data.name === previous?.name) retainFocus();
  }
  if (data.query !== null) replaceQuery(`?${data.query}`);
}

function onKeyDown(event) {
  const [name, bar] = [BUTTON_BY_KEY[event.key], getStepBar()];
  if (!name || !bar || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (event.key.startsWith("Arrow")) {
    const usesArrowKeys = event.target.closest(
      'input, textarea, .gda-table, [role="radiogroup"], [role="listbox"], [role="dialog"], [role="menu"]',
    );
    if (usesArrowKeys && !bar.contains(event.target)) return;
  } else if (gdaLesson.is_exploring && (name === "next" || getMain().scrollTop > 0)) {
    if (!getMain().contains(event.target)) focusStepButton(); // The browser scrolls the focused element's container.
    return;
  }
  event.preventDefault();
  event.stopPropagation();
  if (!event.repeat) clickStepButton(bar, name);
}

// Streamlit loads its button code lazily, so the buttons may not exist yet. Explore has no Next button.
function clickStepButton(bar, name) {
  const listButtons = (name) => [...bar.querySelectorAll(`.st-key-gda-${name} button`)];
  if (listButtons("back").length) listButtons(name).find((button) => button.offsetParent)?.click();
  else if (bar.isConnected) requestAnimationFrame(() => clickStepButton(bar, name));
}

function focusStepButton() {
  getStepBar()?.querySelector('[aria-checked="true"]')?.focus({ preventScroll: true });
}

// A change of step replaces or disables controls, over several renders. Until the user's next action, a focus that
// is lost in this way moves to the current step's button.
function retainFocus() {
  const restoreFocus = () => document.activeElement.matches("body, :disabled") && focusStepButton();
  const observer = new MutationObserver(restoreFocus);
  observer.observe(getMain(), { subtree: true, childList: true, attributeFilter: ["disabled"] });
  const stopObserving = () => observer.disconnect();
  for (const type of ["pointerdown", "keydown"]) addEventListener(type, stopObserving, { capture: true, once: true });
  restoreFocus();
}

// Streamlit pushes a history entry for every new query. Within one step of a page, this replaces the entry instead.
function mergeHistoryEntries() {
  const pushState = history.pushState.bind(history);
  const getStepId = ({ pathname, search }) => `${pathname} ${new URLSearchParams(search).get("step") ?? 1}`;
  history.pushState = (state, title, url) => {
    if (getStepId(new URL(url, location)) === getStepId(location)) history.replaceState(state, title, url);
    else pushState(state, title, url);
  };
}

// A host page, such as Community Cloud's, cannot see the frame's URL. It gets the message that Streamlit would send.
function replaceQuery(search) {
  history.replaceState(history.state, "", search);
  parent.postMessage({ stCommVersion: 1, type: "SET_QUERY_PARAM", queryParams: search }, "*");
}
