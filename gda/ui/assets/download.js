// Fetches a file that Python has published in one or more parts, saves it, and tells Python to release it.

const CHUNK_BYTES = 8 << 20; // Bounds the copy that the server buffers for one response.
const transfers = (window.gdaTransfers ??= new Map()); // A rerun may remount this component during a transfer.

export default function ({ data, setStateValue }) {
  if (!transfers.has(data.token)) transfers.set(data.token, { file: new Blob(), results: [], status: createStatus() });
  const transfer = transfers.get(data.token);
  let isMounted = true;
  (transfer.results[data.index] ??= receivePart(transfer, data)).then(
    (isDone) => isMounted && (isDone ? setStateValue("done", true) : setStateValue("received", data.index + 1)),
  );
  return () => (isMounted = false);
}

function createStatus() {
  const status = Object.assign(document.createElement("div"), { className: "gda-transfer", role: "status" });
  return document.body.appendChild(status);
}

// Appends a part to `transfer.file`, without its first `start` bytes. Returns whether the transfer has ended.
async function receivePart(transfer, { address, size, start, isLast, name, type, error }) {
  const { status } = transfer;
  try {
    if (error) throw new Error(error);
    let part = new Blob();
    while (part.size < size) {
      status.textContent = `Downloading ${name}: ${Math.round((transfer.file.size + part.size) / 1e6)} MB`;
      const chunk = await fetchChunk(address, part.size, size);
      part = chunk.size === size ? chunk : new Blob([part, chunk]);
    }
    transfer.file = new Blob([transfer.file, part.slice(start)], { type });
    if (!isLast) return false;
    const href = URL.createObjectURL(transfer.file);
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    status.remove();
  } catch {
    status.textContent = `${name} did not arrive. ${error || "Press its button again."}`;
    setTimeout(() => status.remove(), 10_000);
  }
  transfer.file = null;
  return true;
}

// Returns the chunk at `start`, or all `fileSize` bytes if a proxy ignores the Range header. A body of another size is
// rejected. Retries, because the file is briefly unpublished at the start of each rerun.
async function fetchChunk(address, start, fileSize, remainingAttempts = 5) {
  const end = Math.min(start + CHUNK_BYTES, fileSize);
  const response = await fetch(address, { headers: { Range: `bytes=${start}-${end - 1}` }, cache: "no-store" });
  const body = await response.blob();
  if (response.ok && [end - start, fileSize].includes(body.size)) return body;
  if (remainingAttempts === 1) throw new Error(response.statusText);
  await new Promise((resolve) => setTimeout(resolve, 500));
  return fetchChunk(address, start, fileSize, remainingAttempts - 1);
}
