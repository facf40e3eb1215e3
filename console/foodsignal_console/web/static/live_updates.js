// Refreshes the `data-live` elements of a page, and continues a search that timed out.
import { fetchPage, showError, updateRows } from "./page.js";

// Reports that join an alert, and imports, send no event; periodic refreshes show those.
const REFRESH_INTERVAL_MS = 10_000;
const POLL_INTERVAL_MS = 400;
const PAGE_SIZE = 50;

let isStale = false;
let refreshedAt = Date.now();
let eventSource;

export function startLiveUpdates() {
  connectEventSource();
  // A browser allows a site six connections, which hidden tabs must not use up.
  document.addEventListener("visibilitychange", connectEventSource);
  pollForChanges();
}

function connectEventSource() {
  eventSource?.close();
  const url = document.querySelector("[data-events]")?.dataset.events;
  if (!url || document.hidden) return;
  isStale ||= Boolean(eventSource);
  // After a reconnection the whole list is refreshed, so the missed events are not needed.
  eventSource = new EventSource(eventSource ? url.split("?")[0] : url);
  eventSource.onmessage = markStale;
  eventSource.onopen = () => setDisconnected(false);
  eventSource.onerror = () => setDisconnected(true);
}

export function markStale() {
  isStale = true;
}

function setDisconnected(isDisconnected) {
  document.querySelector("[data-events]")?.classList.toggle("disconnected", isDisconnected);
}

async function pollForChanges() {
  const isDue = isStale || Date.now() - refreshedAt > REFRESH_INTERVAL_MS || document.querySelector("[data-pending]");
  if (isDue && !document.hidden && document.querySelector("[data-live]")) {
    isStale = false;
    refreshedAt = Date.now();
    await refreshLiveElements().catch(handleRefreshError);
  }
  setTimeout(pollForChanges, POLL_INTERVAL_MS);
}

function handleRefreshError(error) {
  setDisconnected(true);
  // Otherwise a job that no longer exists would appear to run forever.
  if (document.querySelector("[data-pending]")) showError(error);
}

async function refreshLiveElements() {
  const main = document.querySelector("main");
  if (main.ariaBusy) return markStale();
  // A page that answered a POST names the URL that renders it again.
  const page = await fetchPage(main.querySelector("[data-live]").dataset.live || location.href);
  if (page.body.matches(".signed-out")) return location.reload();
  // A user action has rendered a newer page in the meantime.
  if (!main.isConnected || main.ariaBusy) return markStale();
  const replaceContent = () => {
    for (const element of main.querySelectorAll("[data-live]")) {
      const replacement = page.getElementById(element.id);
      if (!element.isEqualNode(replacement)) element.replaceWith(replacement);
    }
  };
  updateRows(replaceContent, { isUserAction: false });
  if (eventSource?.readyState === EventSource.CLOSED) connectEventSource();
}

export async function loadRemainingSearchResults() {
  const results = document.getElementById("results");
  let nextLink;
  while ((nextLink = document.querySelector("[data-continue]")) && results.children.length < PAGE_SIZE) {
    const page = await fetchPage(nextLink.href);
    results.append(...page.getElementById("results").children);
    document.getElementById("more").replaceWith(page.getElementById("more"));
  }
}
