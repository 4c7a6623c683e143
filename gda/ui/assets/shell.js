// Runs on every page: loads the live chart's bundle, and works around limitations of Streamlit's front end.
// tests/browser/test_shell.py fails if Streamlit renames an attribute or storage key that is used here.

export default function ({ data, setStateValue }) {
  const isFirstMount = !window.gdaRerun;
  window.gdaRerun = () => setStateValue("rerun", Math.random());
  if (!isFirstMount) return;
  const { chart, pages } = JSON.parse(new TextDecoder().decode(data));
  loadChart(chart);
  rerunOnReconnect();
  syncThemeAcrossPages(pages);
  addEventListener("click", closeSidebarOnNavigation);
  forwardClicksToReplacements();
}

// The URL is a hash of the contents, so a cached copy is always valid.
async function loadChart(address, cache = "force-cache") {
  try {
    const response = await fetch(address, { cache });
    const code = await new Response(response.body.pipeThrough(new DecompressionStream("gzip"))).blob();
    const src = URL.createObjectURL(new Blob([code], { type: "text/javascript;charset=utf-8" }));
    document.head.append(Object.assign(document.createElement("script"), { src, onload: () => URL.revokeObjectURL(src) }));
  } catch {
    setTimeout(loadChart, 1000, address, "reload");
  }
}

// After a restart or a session timeout, the new session ignores every widget until the page has run.
function rerunOnReconnect() {
  const app = document.querySelector("[data-test-connection-state]");
  const observer = new MutationObserver(() => app.dataset.testConnectionState === "CONNECTED" && gdaRerun());
  observer.observe(app, { attributeFilter: ["data-test-connection-state"] });
}

// Streamlit stores the theme under the path at which the app was opened, but a reload may use another path.
function syncThemeAcrossPages(pages) {
  const getStorageKey = (address) => `stActiveTheme-${new URL(address, location).pathname}-v2`;
  const initialKey = getStorageKey(performance.getEntriesByType("navigation")[0].name);
  const copyTheme = () => {
    try {
      const theme = localStorage.getItem(initialKey);
      if (theme) for (const page of ["", ...pages]) localStorage.setItem(getStorageKey(`./${page}`), theme);
    } catch {} // An iframe may be denied storage.
  };
  addEventListener("pagehide", copyTheme);
  addEventListener("visibilitychange", copyTheme);
}

// On a narrow screen the sidebar covers the selected page.
function closeSidebarOnNavigation({ target }) {
  if (innerWidth >= 768 || !target.closest("[data-testid=stSidebarNavLink]")) return;
  setTimeout(() => document.querySelector("[data-collapsed=false] [data-testid=stSidebarCollapseButton] button")?.click());
}

// A control that is replaced between the press and the release gets no click, so its replacement is clicked.
function forwardClicksToReplacements() {
  const findControl = (element) => element?.closest?.("button, label");
  let pressedControl = null;
  const onPointerDown = ({ target, button, pointerType }) => {
    const control = (pressedControl = button ? null : findControl(target));
    if (!control || pointerType !== "touch") return;
    // The browser's own click after a tap would be a second one.
    const cancelTap = (event) => !control.isConnected && event.cancelable && event.preventDefault();
    target.addEventListener("touchend", cancelTap, { once: true });
  };
  const onPointerUp = ({ clientX, clientY }) => {
    if (!pressedControl || pressedControl.isConnected) return;
    const replacement = findControl(document.elementFromPoint(clientX, clientY));
    if (replacement?.textContent === pressedControl.textContent) replacement.click();
  };
  addEventListener("pointerdown", onPointerDown, true);
  addEventListener("pointerup", onPointerUp, true);
}
