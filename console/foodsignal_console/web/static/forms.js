// Submits forms without a page load. An error appears as a toast, and the input is preserved.
import { markStale } from "./live_updates.js";
import { parsePage, showError, showPage } from "./page.js";

addEventListener("submit", async (event) => {
  const form = event.target;
  // Fields named "action" or "method" hide the form's own properties.
  if (form.getAttribute("method") !== "post") return;
  event.preventDefault();
  const main = document.querySelector("main");
  // A second key press must not label the same comment twice.
  if (main.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  main.ariaBusy = "true";
  try {
    const body = buildRequestBody(form, event.submitter);
    await handleResponse(form, await fetch(form.getAttribute("action"), { method: "post", body }));
  } catch (error) {
    showError(error);
    // An action often fails because the page is out of date, and a failed one may change a state.
    markStale();
  } finally {
    main.ariaBusy = null;
  }
});

// The second click of a double click would activate the element that has replaced the button.
addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form[method=post] button")) event.preventDefault();
});

addEventListener("change", ({ target }) => {
  if (target.matches("form.filters:not([method]) select")) target.form.requestSubmit();
});

// The server closes the connection on an oversized body, which a browser reports as an outage.
addEventListener("change", ({ target }) => {
  if (!target.matches("[data-max-bytes]")) return;
  const isTooLarge = target.files[0]?.size > Number(target.dataset.maxBytes);
  target.setCustomValidity(isTooLarge ? target.dataset.tooLarge : "");
  target.reportValidity();
});

function buildRequestBody(form, button) {
  const data = new FormData(form, button);
  // If no row is selected, the action applies to the focused row.
  const focusedCheckbox = document.activeElement.closest("[data-row]")?.querySelector("[name=ids]");
  if (focusedCheckbox && !data.has("ids")) data.set("ids", focusedCheckbox.value);
  return form.hasAttribute("enctype") ? data : new URLSearchParams(data);
}

async function handleResponse(form, response) {
  const page = await parsePage(response);
  if (page.body.className !== document.body.className) return location.replace(response.url);
  // The next step of a multi-step task needs its own history entry, for the Back button.
  if (form.hasAttribute("data-navigate") && response.url !== location.href) return location.assign(response.url);
  if (response.redirected) history.replaceState(null, "", response.url);
  showPage(page);
  document.querySelector("#verdict, .secret, .review h2")?.scrollIntoView({ block: "nearest" });
}
