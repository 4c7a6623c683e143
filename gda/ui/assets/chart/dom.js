// DOM helpers.

function appendElement(parent, className, tag = "div") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className }));
}

function getTheme(element) {
  const style = getComputedStyle(element);
  const backgroundColor = style.getPropertyValue("--st-background-color");
  return { textColor: style.color, backgroundColor, font: style.fontFamily, size: 0.87 * parseFloat(style.fontSize) };
}

// If only text differs, updates the text nodes in place, which avoids a relayout and preserves scroll positions.
function setHtml(element, html) {
  if (element.html === html) return;
  const markupSkeleton = html.replace(/(^|>)[^<]+/g, "$1.");
  if (markupSkeleton !== element.markupSkeleton) replaceHtml(element, html);
  else {
    const { content } = Object.assign(document.createElement("template"), { innerHTML: html });
    const [currentWalker, newWalker] = [element, content].map((root) =>
      document.createTreeWalker(root, NodeFilter.SHOW_TEXT),
    );
    while (currentWalker.nextNode() && newWalker.nextNode()) {
      if (currentWalker.currentNode.data !== newWalker.currentNode.data) {
        currentWalker.currentNode.data = newWalker.currentNode.data;
      }
    }
  }
  Object.assign(element, { html, markupSkeleton });
}

// Sets `innerHTML`, preserving the focus and the <details> elements that the user toggled.
function replaceHtml(element, html) {
  const getControlId = (control) => `${control.type} ${control.name} ${control.type === "submit" && control.value}`;
  const getHeading = (group) => group.firstChild.textContent;
  const listGroups = () => [...element.querySelectorAll("details")];
  const focusedId = element.contains(document.activeElement) && getControlId(document.activeElement);
  const toggled = new Map(
    listGroups().flatMap((group) => (group.open === group.isOpenByDefault ? [] : [[getHeading(group), group.open]])),
  );
  element.innerHTML = html;
  for (const group of listGroups()) group.isOpenByDefault = group.open;
  for (const group of listGroups()) group.open = toggled.get(getHeading(group)) ?? group.open;
  [...element.querySelectorAll("[name]")]
    .find((control) => getControlId(control) === focusedId)
    ?.focus({ preventScroll: true });
}
