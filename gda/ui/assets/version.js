// Reloads the page when the server's code version changes, since the scripts that the page has loaded are outdated.

export default function ({ data }) {
  const previousVersion = window.gdaVersion ?? data;
  window.gdaVersion = data;
  if (data !== previousVersion) location.reload();
}
