// Classifies a pointer gesture as a drag, a click or a page scroll.

const LONG_PRESS_MS = 400; // After a long press, a touch may drag a handle in any direction.

// Tracks the gesture that `downEvent` starts. A touch is a drag only if its initial |dy / dx| is below `maxSlope`.
function trackGesture(downEvent, { drag, click, end, maxSlope = 1, allowsLongPress = false }) {
  const isTouch = downEvent.pointerType !== "mouse";
  const controller = new AbortController();
  const addListener =
    (type, listener) => addEventListener(type, listener, { signal: controller.signal, passive: false });
  const endGesture = () => (controller.abort(), end());
  let isDragging = false;
  addListener("pointermove", (event) => {
    if (event.pointerId !== downEvent.pointerId) return;
    const [dx, dy] = [Math.abs(event.clientX - downEvent.clientX), Math.abs(event.clientY - downEvent.clientY)];
    if (!isDragging && Math.hypot(dx, dy) <= (isTouch ? 8 : 3)) return;
    isDragging ||=
      !isTouch || dy < maxSlope * dx || (allowsLongPress && event.timeStamp - downEvent.timeStamp > LONG_PRESS_MS);
    isDragging ? drag(event) : endGesture();
  });
  addListener("touchmove", (event) => isDragging && event.cancelable && event.preventDefault());
  addListener("contextmenu", (event) => isTouch && event.preventDefault());
  addListener("pointerup", () => (isDragging || click(downEvent), endGesture()));
  addListener("pointercancel", endGesture);
}
