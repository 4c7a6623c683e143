// Saves the session's configuration and files in the tab's sessionStorage, and sends them to a new session.

const STATE_KEY = "gda.work";
const FILE_KEY_PREFIX = "gda.file.";
const oversizedDigests = (window.gdaOversizedDigests ??= new Set()); // Files that exceeded the storage quota.

const upload = (window.gdaUpload ??= trackUploads());

export default function ({ data, setTriggerValue }) {
  syncStorage(data, (message) => setTriggerValue("message", message));
  upload.receivedCount = data.received_count;
  const interval = setInterval(() => {
    const { selected } = upload;
    if (!selected?.isComplete || selected.uploader.isConnected) return;
    upload.selected = null;
    if (selected.receivedCount === upload.receivedCount) setTriggerValue("message", { uploader: selected.key });
  }, 200);
  return () => clearInterval(interval);
}

// An upload continues after its page is left, but Streamlit then tells Python neither of it nor of its uploader.
function trackUploads() {
  const upload = { receivedCount: 0, selected: null }; // Python's file count; the last selection.
  const recordSelection = ({ target }) => {
    const uploader = target.closest?.('[data-testid="stFileUploader"]');
    const key = uploader?.closest('[class*="st-key-"]').className.match(/st-key-(\S+)-\d+/)[1];
    if (key) upload.selected = { uploader, key, receivedCount: upload.receivedCount };
  };
  for (const type of ["change", "drop"]) addEventListener(type, recordSelection, true);
  new PerformanceObserver((list) => {
    if (upload.selected && list.getEntries().some(({ name }) => name.includes("/_stcore/upload_file/"))) {
      upload.selected.isComplete = true;
    }
  }).observe({ type: "resource" });
  return upload;
}

function syncStorage(data, sendMessage) {
  const root = document.documentElement;
  root.dataset.gdaStorage = "ready";
  try {
    const storedState = JSON.parse(sessionStorage.getItem(STATE_KEY));
    const isFromOtherSession = storedState && ![data.session, data.restored_session].includes(storedState.session);
    if (isFromOtherSession && storedState.choices !== data.choices) {
      root.dataset.gdaStorage = "restoring"; // Hides the new session's default example.
      const files =
        Object.fromEntries(listStoredDigests().map((digest) => [digest, sessionStorage.getItem(FILE_KEY_PREFIX + digest)]));
      sendMessage({ ...storedState, files });
    } else {
      const missingDigests = storeState(data);
      if (missingDigests.length || data.is_reply_due) sendMessage({ missing_digests: missingDigests, is_current: true });
    }
  } catch {
    root.dataset.gdaStorage = "blocked";
    if (data.is_reply_due) sendMessage({ is_current: true });
  }
}

function listStoredDigests() {
  return Object.keys(sessionStorage)
    .filter((key) => key.startsWith(FILE_KEY_PREFIX))
    .map((key) => key.slice(FILE_KEY_PREFIX.length));
}

// Python sends a file's text once, and null thereafter. Returns the digests of files that must be sent again.
function storeState({ session, choices, published_digests, files }) {
  for (const digest of listStoredDigests()) if (!(digest in files)) sessionStorage.removeItem(FILE_KEY_PREFIX + digest);
  sessionStorage.setItem(STATE_KEY, JSON.stringify({ session, choices, published_digests }));
  for (const [digest, text] of Object.entries(files)) {
    try {
      if (text) sessionStorage.setItem(FILE_KEY_PREFIX + digest, text);
    } catch {
      oversizedDigests.add(digest);
    }
  }
  const stored = listStoredDigests();
  return Object.keys(files).filter((digest) => !stored.includes(digest) && !oversizedDigests.has(digest));
}
