// Every page works without this file. It adds refreshing in place, copy buttons, and secrets that survive a mistake.

const REFRESH_MS = 5000;

/** @param {Response} response */
async function pageOf(response) {
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

async function refresh() {
  const live = document.getElementById("live");
  const busy = () => live?.querySelector(":focus-visible") || document.getSelection()?.isCollapsed === false;
  if (live && !document.hidden && !document.querySelector("#refreshing:not(:checked)") && !busy()) {
    const page = await fetch(location.href, { signal: AbortSignal.timeout(30_000) }).then(pageOf).catch(() => null);
    const fresh = page?.getElementById("live");
    document.getElementById("stale")?.toggleAttribute("hidden", Boolean(fresh));
    if (fresh && fresh.innerHTML !== live.innerHTML && !busy()) live.replaceChildren(...fresh.childNodes);
  }
  setTimeout(refresh, REFRESH_MS);
}

/**
 * The server never sends a secret back, so what was typed is carried over to its answer here.
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
async function submitKeepingSecrets(form, button) {
  const body = new FormData(form, button);
  form.ariaBusy = "true";
  try {
    const response = await fetch(location.href, { method: "POST", body });
    const page = await pageOf(response);
    document.body.replaceWith(page.body);
    document.title = page.title;
    history.replaceState(null, "", response.url);
  } catch {
    form.ariaBusy = null;
    alert("The server cannot be reached. Nothing that you typed is lost; try again.");
    return;
  }
  for (const field of document.querySelectorAll("[data-secret]")) {
    if (field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement) field.value = String(body.get(field.name) ?? "");
  }
  scrollTo(0, 0);
  const answer = document.querySelector("[data-answer]");
  if (answer instanceof HTMLElement) answer.focus();
}

document.addEventListener("submit", (event) => {
  if (event.target instanceof HTMLFormElement && event.target.matches("[data-keep-secrets]")) {
    event.preventDefault();
    if (!event.target.ariaBusy) submitKeepingSecrets(event.target, event.submitter);
  }
});

document.addEventListener("click", async ({ target }) => {
  if (target instanceof HTMLElement && target.matches("[data-copy]") && target.previousElementSibling) {
    // Browsers give a page on plain HTTP no clipboard. There, the text is left selected.
    document.getSelection()?.selectAllChildren(target.previousElementSibling);
    const copying = navigator.clipboard?.writeText(target.previousElementSibling.textContent ?? "");
    target.textContent = (await copying?.then(() => "Copied").catch(() => null)) ?? "Press Ctrl+C";
  }
});

setTimeout(refresh, REFRESH_MS);
