// The column editor. Python renders its HTML; this script sends each edit, and resends it until it is acknowledged.

export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".gda-columns-frame");
  const pendingEdits = (root.pendingEdits ??= []);
  pendingEdits.splice(0, pendingEdits.findIndex(({ id }) => id === data.acknowledged_id) + 1);
  root.onchange = ({ target }) => {
    const value = target.type === "checkbox" ? target.checked : target.value;
    pendingEdits.push({ id: `${Math.random()}`, ...target.dataset, value });
    target.isDirty = false;
    setTriggerValue("edits", [...pendingEdits]);
  };
  root.oninput = ({ target }) => (target.isDirty = target.type === "text");
  const version = data.acknowledged_id + data.html;
  if (!pendingEdits.length && root.version !== version) renderTable(root, data.html), (root.version = version);
}

// Replaces the HTML, preserving the scroll position, the focus and any uncommitted text.
function renderTable(root, html) {
  const active = root.contains(document.activeElement) ? document.activeElement : null;
  const scrollLeft = root.querySelector("figure > div")?.scrollLeft ?? 0;
  const onchange = root.onchange;
  root.onchange = null; // Removing an input with uncommitted text fires a change event.
  root.innerHTML = html;
  root.onchange = onchange;
  root.querySelector("figure > div").scrollLeft = scrollLeft;
  const isSameCell =
    ({ dataset }) => dataset.column === active?.dataset.column && dataset.field === active.dataset.field;
  const replacement = [...root.querySelectorAll("[data-field]")].find(isSameCell);
  replacement?.focus({ preventScroll: true });
  if (replacement && active.isDirty) Object.assign(replacement, { value: active.value, isDirty: true });
}
