// Shows the link to a model, and copies it once for each click of the button.

export default function ({ data, parentElement }) {
  const [status, input] = ["b", "input"].map((selector) => parentElement.querySelector(selector));
  // Only this frame knows its own URL. Community Cloud serves the app in an iframe under "/~/+".
  input.value = location.origin + location.pathname.replace(/^\/~\/\+/, "") + data.query;
  input.onfocus = () => input.select();
  if (window.gdaLinkRequest?.id !== data.request_id) {
    window.gdaLinkRequest = { id: data.request_id, isCopied: copyText(input) };
  }
  window.gdaLinkRequest.isCopied.then((isCopied) => (status.textContent = isCopied ? "Link copied" : "Copy this link"));
}

async function copyText(input) {
  try {
    await navigator.clipboard.writeText(input.value);
    return true;
  } catch {
    // The Clipboard API is denied on plain HTTP and in cross-origin frames, which can still copy a selection.
    input.focus();
    return document.execCommand("copy");
  }
}
